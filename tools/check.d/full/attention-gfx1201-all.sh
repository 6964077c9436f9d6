# shellcheck shell=bash
# Every attention test on a simulated gfx1201, with each hipRTC that knows it.
# shellcheck source=tools/scripts/attention_tests.sh
source tools/scripts/attention_tests.sh

whole_matrix gfx1201 1201 6 7
