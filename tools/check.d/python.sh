# shellcheck shell=bash
# The Python package and the flash_attn drop-in: linters, and tests on the CPU.

python=build/venv/bin/python
check "ruff check" $python -m ruff check
check "ruff format" $python -m ruff format --check
check "mypy --strict" $python -m mypy
check "Python on the CPU" $python -m pytest -m "not slow"
check "JAX backend example" $python bindings/python/examples/axlearn_backend.py
