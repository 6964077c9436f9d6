"""attn_implementation="fattn" for Hugging Face transformers: call `register()` before loading a model.

transformers builds one mask for all layers and hands it to the attention function. Ours says by its rank what
it stands for, so that the common ones take linear memory and their hidden blocks are skipped:

    None                    no padding; causal if the layer is
    (batch, keys)           padding; causal if the layer is
    (batch, window, keys)   causal in a sliding window. A broadcast view, with no keys if nothing is padded
    four axes               the whole mask, boolean or additive
"""

from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface, masking_utils

from ._attention import attention


def _key_padding(mask: Tensor | None, kv_length: int, kv_offset: int) -> Tensor | None:
    mask = masking_utils.prepare_padding_mask(mask, kv_length, kv_offset)
    if mask is None:
        return None
    mask = mask[:, kv_offset : kv_offset + kv_length]
    return None if not torch.compiler.is_compiling() and mask.all() else mask


def _mask(attention_mask: Tensor | None = None, **request: Any) -> Tensor | None:
    batch, queries, keys = request["batch_size"], request.get("q_length"), request["kv_length"]
    q_offset, kv_offset = request.get("q_offset"), request.get("kv_offset", 0)
    pattern, window, config = request.get("mask_function"), request.get("local_size"), request.get("config")
    ends_at_last_key = (
        isinstance(q_offset, int) and queries is not None and q_offset + queries == kv_offset + keys
    )
    # transformers withdraws its leave to skip when it overlays a pattern, or when the model reads the mask.
    if request.get("allow_is_causal_skip", True) and ends_at_last_key:
        if attention_mask is not None and attention_mask.dim() == 3:
            return attention_mask  # generate() built it ahead of the forward pass
        if pattern is masking_utils.causal_mask_function:
            return _key_padding(attention_mask, keys, kv_offset)
        sizes = getattr(config, "sliding_window", None), getattr(config, "attention_chunk_size", None)
        if window is not None and sizes[0] == window != sizes[1]:
            padding = _key_padding(attention_mask, keys, kv_offset)
            if padding is None:
                padding = torch.empty((batch, 0), dtype=torch.bool, device=request["device"])
            return padding[:, None].expand(-1, window, -1)
    if pattern is masking_utils.bidirectional_mask_function and queries is not None:
        padding = _key_padding(attention_mask, keys, kv_offset)
        if padding is not None:
            return padding[:, None, None].expand(-1, 1, queries, -1)
    request["allow_is_causal_skip"] = False  # None would then mean a causal mask aligned to the first key
    whole: Tensor | None = masking_utils.sdpa_mask(attention_mask=attention_mask, **request)
    return whole


def _mask_options(mask: Tensor | None, causal: bool, keys: int) -> dict[str, Any]:
    if mask is None:
        return {"causal": causal}
    if mask.dim() == 2:
        return {"causal": causal, "mask": mask[:, None, None].bool()}
    if mask.dim() == 3:
        padding = mask[:, :1, None] if mask.shape[2] else None
        return {"causal": True, "window": (mask.shape[1] - 1, 0), "mask": padding}
    return {"mask" if mask.dtype == torch.bool else "bias": mask[..., :keys]}


def _attention(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    position_bias: Tensor | None = None,
    **kwargs: Any,
) -> tuple[Tensor, None]:
    if kwargs.get("output_attentions"):
        raise NotImplementedError(
            'output_attentions needs attn_implementation="eager": fattn keeps no weights'
        )
    dtype = getattr(getattr(module, "config", None), "dtype", None)
    if query.dtype == torch.float32 and dtype in (torch.float16, torch.bfloat16) and not query.is_cpu:
        # Fine-tuning libraries keep a 16-bit model's norms in fp32, and GPUs have no fp32 attention.
        query, key, value = query.to(dtype), key.to(dtype), value.to(dtype)
    causal = bool(getattr(module, "is_causal", True) if is_causal is None else is_causal)
    options = _mask_options(attention_mask, causal, key.shape[2])
    if position_bias is not None:
        options["bias"] = position_bias + options["bias"] if "bias" in options else position_bias
    if options.get("bias") is not None and options["bias"].dtype != query.dtype:
        options["bias"] = options["bias"].float()
    options.update(scale=scaling, softcap=softcap, dropout=dropout or None)
    if s_aux is not None:
        options["sinks"] = s_aux.float()
    q, k, v = query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2)

    starts_q, starts_k = kwargs.get("cu_seq_lens_q"), kwargs.get("cu_seq_lens_k")
    if starts_q is None or starts_k is None or len(q) > 1 or "bias" in options:
        return attention(q, k, v, **options), None
    # A flattened batch. Its boundaries replace the mask, as they do for flash-attn.
    window = kwargs.get("sliding_window")
    options.update(mask=None, causal=causal, window=window and (window - 1, window - 1))
    options.update(cu_seqlens_q=starts_q.int(), cu_seqlens_k=starts_k.int())
    return attention(q[0], k[0], v[0], **options)[None], None


def register(name: str = "fattn") -> None:
    """Makes `attn_implementation=name` available to every model that uses the attention interface."""
    AttentionInterface.register(name, _attention)
    AttentionMaskInterface.register(name, _mask)
