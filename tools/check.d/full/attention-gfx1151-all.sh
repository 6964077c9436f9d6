# shellcheck shell=bash
# Every attention test on a simulated gfx1151, with each hipRTC that knows it.
# shellcheck source=tools/scripts/attention_tests.sh
source tools/scripts/attention_tests.sh

whole_matrix gfx1151 1151 6 7
