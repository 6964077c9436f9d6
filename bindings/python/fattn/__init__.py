"""FlashAttention for AMD GPUs, on NumPy, PyTorch and DLPack arrays.

Importing this package imports neither PyTorch nor JAX. Their look-alikes and adapters are in `fattn.torch`,
`fattn.transformers`, `fattn.vllm` and `fattn.jax`.
"""

import ml_dtypes  # noqa: F401 - teaches NumPy the names "bfloat16" and "float8_*"

from . import _abi
from ._attention import attention, attention_backward, attention_with_kvcache
from ._device import default_device, set_default_device, system_info
from ._merge import merge
from ._norm import layer_norm, rms_norm
from ._options import AttentionOptions
from ._passes import Gradients
from ._rotary import apply_rotary
from ._support import Support, supported

__version__: str = _abi.version().decode()

__all__ = [
    "AttentionOptions",
    "Gradients",
    "Support",
    "apply_rotary",
    "attention",
    "attention_backward",
    "attention_with_kvcache",
    "default_device",
    "layer_norm",
    "merge",
    "rms_norm",
    "set_default_device",
    "supported",
    "system_info",
]
