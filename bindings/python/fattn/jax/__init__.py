"""libfattn under JAX, as an XLA custom call on the cpu, rocm and cuda platforms."""

from .._zigzag import zigzag_order
from ._attention import attention, dot_product_attention, random_state, supported
from ._ring import ring_attention

__all__ = [
    "attention",
    "dot_product_attention",
    "random_state",
    "ring_attention",
    "supported",
    "zigzag_order",
]
