"""On Radeon cards vLLM uses flash_attn only if a module of this name exists."""
