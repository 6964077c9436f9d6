# shellcheck shell=bash
# Pretrained models under transformers, Inductor, training, and generation on simulated GPUs.

python=build/venv/bin/python
examples=bindings/python/examples

check "pretrained models and Inductor" $python -m pytest -m slow
check "a small GPT trains as with SDPA" $python $examples/train_gpt.py --small --steps 100
for target in gfx942 gfx1201; do
  check "SmolLM2 on simulated $target" \
    tools/simulate $target $python $examples/generate_paged.py --device hip:0 --tokens 3
done
for target in gfx942 gfx1100; do
  check "Python on simulated $target" tools/simulate $target $python -m pytest --device hip:0 -m "not slow" \
    bindings/python/tests/test_{attention,torch,drop_in,transformers}.py
done
