#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "fattn.h"

// The reading of people's JSON files. Every failure names the file, the field and the cause.

namespace fattn::cli {

using Json = nlohmann::ordered_json;

void print_json(const Json& value);

std::string lower_case(std::string_view text);

// Takes any letter case, and the names of the header, PyTorch and NumPy.
fattn_dtype parse_dtype(std::string_view name);

std::string read_text_file(const std::string& path);

// Any number of values, one after another, each with the line that it ends on. Allows a byte order mark and
// comments; refuses a field that is given twice.
std::vector<std::pair<Json, size_t>> parse_json_values(const std::string& text, const std::string& file);

// Exactly one value.
Json parse_json(const std::string& text, const std::string& file);

// A value, and where it stands in its file. The document must outlive it.
class Field {
 public:
  Field(const Json& value, std::string file, std::string path = "");

  const Json& json() const { return *value_; }
  std::string place() const { return path_.empty() ? file_ : file_ + ": " + path_; }
  [[noreturn]] void refuse(std::string_view cause) const;

  int64_t integer(int64_t low = INT64_MIN, int64_t high = INT64_MAX) const;
  float number() const;
  bool flag() const;
  std::string text() const;
  fattn_dtype dtype() const;
  std::vector<Field> items(std::optional<size_t> count = std::nullopt) const;
  std::vector<std::pair<std::string, Field>> members() const;

  // A member that is null counts as absent.
  std::optional<Field> find(const std::string& name) const;
  Field get(const std::string& name) const;

  // Refuses a member that neither `find` nor `get` has asked for.
  void refuse_unknown_members() const;

  // Refuses this field with the library's message unless `status` is FATTN_OK.
  void accept(fattn_status status) const;

 private:
  void expect(bool valid, std::string_view what) const;
  Field member(const std::string& name) const;

  const Json* value_;
  std::string file_, path_;
  mutable std::set<std::string> asked_;
};

}  // namespace fattn::cli
