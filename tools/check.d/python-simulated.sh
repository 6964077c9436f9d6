# shellcheck shell=bash
# Real models and the inference engines' calls from Python, on the CPU and on simulated GPUs.

python=build/venv/bin/python
examples=bindings/python/examples
tests=bindings/python/tests

check "MiniLM on the CPU" $python $examples/embed_sentences.py --device cpu
for target in gfx942 gfx1100; do
  check "MiniLM on simulated $target" tools/simulate $target $python $examples/embed_sentences.py --device hip:0
done
check "SmolLM2 on the CPU" $python $examples/generate_paged.py --device cpu
for pair in gfx942:tei gfx950:tei gfx1100:exllamav2 gfx908:exllamav2 gfx942:vllm gfx1100:vllm; do
  check "${pair#*:}'s calls on simulated ${pair%:*}" \
    tools/simulate "${pair%:*}" $python -m pytest $tests/test_engines.py -k "${pair#*:}" --device hip:0
done
