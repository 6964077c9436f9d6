"""The call that vLLM's decoders make on ROCm: one paged batch of prefills and decodes."""

from torch import Tensor

from ._attention import attention


def unified_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    cu_seqlens_q: Tensor,
    max_seqlen_q: int,
    seqused_k: Tensor,
    max_seqlen_k: int,
    softmax_scale: float,
    causal: bool,
    window_size: tuple[int, int],
    block_table: Tensor,
    softcap: float,
    q_descale: Tensor | None,
    k_descale: Tensor | None,
    v_descale: Tensor | None,
    alibi_slopes: Tensor | None = None,
    output_scale: Tensor | None = None,
    sinks: Tensor | None = None,
) -> None:
    """Takes the place of AITER's function of this name, and writes `out`.

    The keys are bounded by the block table's width, not by `max_seqlen_k`, so that a captured graph can be
    replayed with longer sequences. vLLM always passes descales; they apply to an fp8 cache.
    """
    for name, value in (("q_descale", q_descale), ("output_scale", output_scale)):
        if value is not None:
            raise NotImplementedError(
                f"{name} was given, but queries and outputs are 16-bit; only K and V are fp8"
            )
    quantised = k.element_size() == 1
    attention(
        q,
        k,
        v,
        out=out,
        cu_seqlens_q=cu_seqlens_q,
        max_seqlen_q=max_seqlen_q,
        seqused_k=seqused_k,
        page_table=block_table,
        scale=softmax_scale,
        causal=causal,
        window=window_size,
        softcap=softcap,
        k_descale=k_descale if quantised else None,
        v_descale=v_descale if quantised else None,
        alibi_slopes=alibi_slopes,
        sinks=None if sinks is None else sinks.float(),
    )
