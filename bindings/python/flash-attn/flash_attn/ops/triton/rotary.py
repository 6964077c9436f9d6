"""The rotary kernel under the name that vLLM imports."""

from fattn import apply_rotary

__all__ = ["apply_rotary"]
