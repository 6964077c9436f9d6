"""PyTorch's scaled_dot_product_attention on libfattn, and attention across ranks."""

from .. import _torch_attention  # noqa: F401 - registers torch.ops.fattn, which an exported program needs
from .._zigzag import zigzag_order
from ._ring import ring_attention
from ._sdpa import scaled_dot_product_attention

__all__ = ["ring_attention", "scaled_dot_product_attention", "zigzag_order"]
