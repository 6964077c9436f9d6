# shellcheck shell=bash
# 100,000 plans, and a failure injected at every HIP call of the C example.

check "100,000 plans" tools/simulate gfx942,gfx1100 build/fattn_host_tests "[full]"
check "long deployment tests" build/venv/bin/python -m pytest tests/deployment -m slow
