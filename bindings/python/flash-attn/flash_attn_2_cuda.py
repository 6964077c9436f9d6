"""Upstream's compiled extension. exllamav2 imports it to detect flash-attn, and calls nothing in it."""

from typing import NoReturn


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(f"libfattn's drop-in has no flash_attn_2_cuda.{name}; call flash_attn's functions")
