#include "cli/json.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <map>
#include <sstream>

#include "base/error.h"
#include "jit/file.h"
#include "runtime/environment.h"

namespace fattn::cli {
namespace {

constexpr size_t kMaxFileBytes = size_t{16} << 20;
constexpr int kMaxDepth = 64;
constexpr bool kComments = true;

std::string to_text(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

// Finds what the parser would let through: repeated fields, and nesting that overflows the stack later.
class Screen : public nlohmann::json_sax<Json> {
 public:
  std::string fault;
  bool saw_container = false;

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(number_integer_t) override { return true; }
  bool number_unsigned(number_unsigned_t) override { return true; }
  bool number_float(number_float_t, const string_t&) override { return true; }
  bool string(string_t&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool start_object(size_t) override { return enter(); }
  bool start_array(size_t) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }
  bool key(string_t& name) override {
    return open_.back().insert(name).second || refuse(fmt::format("the field \"{}\" is given twice", name));
  }
  bool parse_error(size_t, const std::string&, const Json::exception& error) override {
    const std::string_view text = error.what();
    const size_t cause = text.find(" - ");  // what comes before counts lines from the value's start
    return refuse(std::string(text.substr(cause == text.npos ? text.find("] ") + 2 : cause + 3, 300)));
  }

 private:
  bool enter() {
    saw_container = true;
    open_.emplace_back();
    return open_.size() <= kMaxDepth || refuse(fmt::format("values are nested over {} deep", kMaxDepth));
  }
  bool leave() {
    open_.pop_back();
    return true;
  }
  bool refuse(std::string reason) {
    fault = std::move(reason);
    return false;
  }

  std::vector<std::set<std::string>> open_;
};

}  // namespace

void print_json(const Json& value) { fmt::print("{}\n", to_text(value, 2)); }

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lowered;
}

fattn_dtype parse_dtype(std::string_view name) {
  static const std::map<std::string, fattn_dtype, std::less<>> kNames = {
      {"f16", FATTN_F16},
      {"fp16", FATTN_F16},
      {"float16", FATTN_F16},
      {"half", FATTN_F16},
      {"bf16", FATTN_BF16},
      {"bfloat16", FATTN_BF16},
      {"f32", FATTN_F32},
      {"fp32", FATTN_F32},
      {"float32", FATTN_F32},
      {"float", FATTN_F32},
      {"f8_e4m3fn", FATTN_F8_E4M3FN},
      {"float8_e4m3fn", FATTN_F8_E4M3FN},
      {"f8_e4m3fnuz", FATTN_F8_E4M3FNUZ},
      {"float8_e4m3fnuz", FATTN_F8_E4M3FNUZ},
      {"f8_e5m2", FATTN_F8_E5M2},
      {"float8_e5m2", FATTN_F8_E5M2},
      {"i32", FATTN_I32},
      {"int32", FATTN_I32},
      {"i64", FATTN_I64},
      {"int64", FATTN_I64},
      {"bool", FATTN_BOOL}};
  std::string key = lower_case(name);
  for (const std::string_view prefix : {"fattn_", "torch."}) {
    if (key.starts_with(prefix)) key.erase(0, prefix.size());
  }
  const auto found = kNames.find(key);
  require(found != kNames.end(),
          "\"{}\" is not a type; use f16, bf16, f32, f8_e4m3fn, f8_e4m3fnuz, f8_e5m2, i32, i64 or bool",
          name);
  return found->second;
}

std::string read_text_file(const std::string& path) {
  const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const auto text = file ? file.read(kMaxFileBytes + 1) : std::nullopt;
  if (!text) fail(FATTN_INVALID_ARGUMENT, "{}: {}", path, errno_text(errno));
  require(text->size() <= kMaxFileBytes, "{}: the file is over the limit of {} MiB", path,
          kMaxFileBytes >> 20);
  require(text->find('\0') == std::string::npos, "{}: the file is not UTF-8 text; save it as UTF-8", path);
  return *text;
}

std::vector<std::pair<Json, size_t>> parse_json_values(const std::string& text, const std::string& file) {
  std::vector<std::pair<Json, size_t>> values;
  std::stringbuf buffer(text);
  std::istream stream(&buffer);
  for (size_t start = 0, line = 1;;) {
    Screen screen;
    const bool valid =
        Json::sax_parse(stream, &screen, Json::input_format_t::json, /*strict=*/false, kComments);
    const auto end = static_cast<size_t>(buffer.pubseekoff(0, std::ios::cur, std::ios::in));
    const std::string piece = text.substr(start, end - start);
    const bool only_blanks_left = !valid && end == text.size() && Json::accept(piece + "\n0", kComments);
    if (only_blanks_left) return values;
    line += std::ranges::count(piece, '\n');
    require(valid, "{}: line {}: {}", file, line, screen.fault);
    require(screen.saw_container, "{}: line {}: expected an object or a list", file, line);
    values.emplace_back(Json::parse(piece, nullptr, true, kComments), line);
    start = end;
  }
}

Json parse_json(const std::string& text, const std::string& file) {
  auto values = parse_json_values(text, file);
  require(values.size() == 1, "{}: expected one JSON value, found {}", file, values.size());
  return std::move(values.front().first);
}

Field::Field(const Json& value, std::string file, std::string path)
    : value_(&value), file_(std::move(file)), path_(std::move(path)) {}

void Field::refuse(std::string_view cause) const { fail(FATTN_INVALID_ARGUMENT, "{}: {}", place(), cause); }

void Field::expect(bool valid, std::string_view what) const {
  if (!valid) refuse(fmt::format("expected {}, found {}", what, to_text(json(), -1).substr(0, 60)));
}

void Field::accept(fattn_status status) const {
  if (status != FATTN_OK) refuse(fattn_last_error());
}

int64_t Field::integer(int64_t low, int64_t high) const {
  constexpr double kExactLimit = 0x1p53;
  const double value = json().is_number() ? json().get<double>() : NAN;
  expect(value == std::trunc(value) && std::abs(value) <= kExactLimit, "a whole number");
  const auto whole = static_cast<int64_t>(value);
  expect(whole >= low && whole <= high, fmt::format("a number from {} to {}", low, high));
  return whole;
}

float Field::number() const {
  expect(json().is_number() && std::abs(json().get<double>()) <= 3.4e38, "a number");
  return json().get<float>();
}

bool Field::flag() const {
  expect(json().is_boolean(), "true or false");
  return json().get<bool>();
}

std::string Field::text() const {
  expect(json().is_string(), "a string");
  return json().get<std::string>();
}

fattn_dtype Field::dtype() const {
  const std::string name = text();
  try {
    return parse_dtype(name);
  } catch (const Error& error) {
    refuse(error.what());
  }
}

std::vector<Field> Field::items(std::optional<size_t> count) const {
  expect(json().is_array() && json().size() == count.value_or(json().size()),
         count ? fmt::format("a list of {}", *count) : "a list");
  std::vector<Field> fields;
  for (const Json& item : json())
    fields.emplace_back(item, file_, fmt::format("{}[{}]", path_, fields.size()));
  return fields;
}

Field Field::member(const std::string& name) const {
  return {json().at(name), file_, path_.empty() ? name : fmt::format("{}.{}", path_, name)};
}

std::vector<std::pair<std::string, Field>> Field::members() const {
  expect(json().is_object(), "an object");
  std::vector<std::pair<std::string, Field>> fields;
  for (const auto& item : json().items()) fields.emplace_back(item.key(), member(item.key()));
  return fields;
}

std::optional<Field> Field::find(const std::string& name) const {
  expect(json().is_object(), "an object");
  asked_.insert(name);
  if (!json().contains(name) || json().at(name).is_null()) return std::nullopt;
  return member(name);
}

Field Field::get(const std::string& name) const {
  const auto found = find(name);
  if (!found) refuse(fmt::format("the field \"{}\" is missing", name));
  return *found;
}

void Field::refuse_unknown_members() const {
  for (const auto& [name, field] : members()) {
    if (!asked_.contains(name))
      field.refuse(fmt::format("unknown field; known here: {}", fmt::join(asked_, ", ")));
  }
}

}  // namespace fattn::cli
