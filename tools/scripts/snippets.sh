# shellcheck shell=bash
# For the steps of tools/check that run what the docs show.

# snippet PAGE LANGUAGE: the page's code blocks in that language
snippet() { sed -n "/^\`\`\`$2\$/,/^\`\`\`\$/{/^\`\`\`/!p}" "$1"; }

# prints TEXT COMMAND...
prints() {
  local output
  output=$("${@:2}")
  diff <(echo "$1") <(echo "$output")
}
