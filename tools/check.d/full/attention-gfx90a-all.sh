# shellcheck shell=bash
# Every attention test on a simulated gfx90a, with each hipRTC that knows it.
# shellcheck source=tools/scripts/attention_tests.sh
source tools/scripts/attention_tests.sh

whole_matrix gfx90a 901 6 7
