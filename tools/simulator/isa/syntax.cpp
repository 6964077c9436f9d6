#include "isa/syntax.h"

#include <bit>
#include <cctype>
#include <charconv>

namespace fattn::sim {
namespace {

u64 parse_integer(std::string_view text) {
  const bool negative = strip_prefix(text, "-");
  const int base = strip_prefix(text, "0x") ? 16 : 10;
  u64 value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc() || end != text.end()) fail("'{}' is not an integer", text);
  return negative ? -value : value;
}

bool starts_with_digit(std::string_view text) { return !text.empty() && std::isdigit(text[0]) != 0; }

bool strip_call(std::string_view& text, std::string_view opening) {
  return strip_prefix(text, opening) && strip_suffix(text, ")");
}

std::optional<Operand> parse_named(std::string_view text) {
  static const std::pair<std::string_view, Operand> kNamed[] = {
      {"off", {}},
      {"null", {}},
      {"vcc", Operand::scalar(kVcc, 2)},
      {"vcc_lo", Operand::scalar(kVcc)},
      {"vcc_hi", Operand::scalar(kVcc + 1)},
      {"exec", Operand::scalar(kExec, 2)},
      {"exec_lo", Operand::scalar(kExec)},
      {"exec_hi", Operand::scalar(kExec + 1)},
      {"m0", Operand::scalar(kM0)},
      {"src_scc", Operand::scalar(kScc)},
      {"flat_scratch", Operand::scalar(102, 2)},
      {"flat_scratch_lo", Operand::scalar(102)},
      {"flat_scratch_hi", Operand::scalar(103)},
      {"src_shared_base", Operand::integer(kSharedAperture)},
      {"src_private_base", Operand::integer(kPrivateAperture)},
  };
  for (const auto& [name, operand] : kNamed) {
    if (name == text) return operand;
  }
  return std::nullopt;
}

std::optional<Operand> parse_register(std::string_view text) {
  constexpr std::pair<std::string_view, int> kFiles[] = {
      {"v", kFirstVgpr}, {"s", 0}, {"a", kFirstAgpr}, {"ttmp", kTtmp}};
  for (const auto& [prefix, base] : kFiles) {
    std::string_view rest = text;
    if (!strip_prefix(rest, prefix)) continue;
    Operand operand{.kind = base >= kFirstVgpr ? Operand::kVector : Operand::kScalar};
    if (strip_prefix(rest, "[") && strip_suffix(rest, "]")) {
      const size_t colon = rest.find(':');
      operand.count = parse_integer(rest.substr(colon + 1)) - parse_integer(rest.substr(0, colon)) + 1;
      rest = rest.substr(0, colon);
    }
    if (!starts_with_digit(rest)) continue;
    if (strip_suffix(rest, ".h")) operand.shift = 16;
    strip_suffix(rest, ".l");
    operand.reg = base + parse_integer(rest);
    return operand;
  }
  return parse_named(text);
}

std::optional<Operand> parse_operand(std::string_view text) {
  const bool negate =
      strip_call(text, "neg(") ||
      (text.starts_with('-') && !starts_with_digit(text.substr(1)) && strip_prefix(text, "-"));
  const bool absolute = strip_prefix(text, "|") && strip_suffix(text, "|");
  const bool sign_extend = strip_call(text, "sext(");
  strip_call(text, "lit(");

  std::optional<Operand> operand;
  if (!starts_with_digit(text) && !text.starts_with('-')) {
    operand = parse_register(text);
  } else if (text.find('.') == std::string_view::npos) {
    operand = Operand::integer(parse_integer(text));
  } else {
    double real = 0;
    std::from_chars(text.begin(), text.end(), real);
    operand = Operand{.kind = Operand::kReal, .bits = std::bit_cast<u64>(real)};
  }
  if (operand) {
    operand->negate = negate;
    operand->absolute = absolute;
    operand->sign_extend = sign_extend;
  }
  return operand;
}

}  // namespace

bool strip_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool strip_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

std::vector<std::string_view> split_words(std::string_view text) {
  std::vector<std::string_view> words;
  size_t start = 0;
  int depth = 0;
  for (size_t i = 0; i <= text.size(); ++i) {
    const char c = i < text.size() ? text[i] : ' ';
    if (c == '[' || c == '(') ++depth;
    if (c == ']' || c == ')') --depth;
    if (depth > 0 || (c != ' ' && c != ',')) continue;
    if (i > start) words.push_back(text.substr(start, i - start));
    start = i + 1;
  }
  return words;
}

Syntax::Syntax(std::string_view text) {
  for (std::string_view word : split_words(text)) {
    if (mnemonic.empty()) {
      for (const char* encoding : {"_dpp", "_sdwa", "_e32", "_e64"}) strip_suffix(word, encoding);
      mnemonic = word;
    } else if (const std::optional<Operand> operand = parse_operand(word)) {
      operands.push_back(*operand);
    } else if (const size_t split = word.find_first_of(":("); split == std::string_view::npos) {
      modifiers_.emplace_back(word, "");
    } else {
      if (word[split] == '(') word.remove_suffix(1);
      modifiers_.emplace_back(word.substr(0, split), word.substr(split + 1));
    }
  }
}

std::optional<std::string> Syntax::take(std::string_view name) {
  for (auto modifier = modifiers_.begin(); modifier != modifiers_.end(); ++modifier) {
    if (modifier->first != name) continue;
    std::string value = std::move(modifier->second);
    modifiers_.erase(modifier);
    return value;
  }
  return std::nullopt;
}

i64 Syntax::take_integer(std::string_view name, i64 otherwise) {
  const std::optional<std::string> value = take(name);
  return value ? static_cast<i64>(parse_integer(*value)) : otherwise;
}

std::vector<int> Syntax::take_list(std::string_view name) {
  const std::string value = take(name).value_or("[]");
  std::vector<int> list;
  for (const std::string_view word : split_words(std::string_view(value).substr(1, value.size() - 2))) {
    list.push_back(static_cast<int>(parse_integer(word)));
  }
  return list;
}

void Syntax::refuse_remaining_modifiers() const {
  if (!modifiers_.empty()) fail("'{}' is not modelled", modifiers_.front().first);
}

std::string register_name(int reg) {
  if (reg >= kFirstAgpr) return fmt::format("a{}", reg - kFirstAgpr);
  return reg >= kFirstVgpr ? fmt::format("v{}", reg - kFirstVgpr) : fmt::format("s{}", reg);
}

}  // namespace fattn::sim
