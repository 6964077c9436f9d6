# shellcheck shell=bash
# Every attention test on a simulated gfx908, with each hipRTC that knows it.
# shellcheck source=tools/scripts/attention_tests.sh
source tools/scripts/attention_tests.sh

whole_matrix gfx908 908 6 7
