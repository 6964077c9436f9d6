# shellcheck shell=bash
# Every attention test on a simulated gfx1100, with each hipRTC that knows it.
# shellcheck source=tools/scripts/attention_tests.sh
source tools/scripts/attention_tests.sh

whole_matrix gfx1100 1100 6 7
