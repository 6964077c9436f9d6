# shellcheck shell=bash
# Every attention test on a simulated gfx1030, with each hipRTC that knows it.
# shellcheck source=tools/scripts/attention_tests.sh
source tools/scripts/attention_tests.sh

whole_matrix gfx1030 1030 6 7
