# shellcheck shell=bash
# Attention in depth on a simulated gfx942.
# shellcheck source=tools/scripts/attention_tests.sh
source tools/scripts/attention_tests.sh

in_depth gfx942
