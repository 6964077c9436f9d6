# shellcheck shell=bash
# Every attention test on a simulated gfx906, with each hipRTC that knows it.
# shellcheck source=tools/scripts/attention_tests.sh
source tools/scripts/attention_tests.sh

whole_matrix gfx906 906 6 7
