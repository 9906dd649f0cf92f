#include "record/stored/json_value.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "support/line_numbers.hpp"
#include "support/text.hpp"

namespace fabric_probe::stored {
namespace {

using Json = nlohmann::json;

struct ValueError : std::runtime_error {
  ValueError(std::string value_path, std::string_view cause)
      : std::runtime_error(std::string(cause)), path(std::move(value_path)) {}
  std::string path;
};

std::string member_path(const std::string& parent, std::string_view key) {
  return parent.empty() ? std::string(key) : fmt::format("{}.{}", parent, key);
}

std::string item_path(const std::string& parent, std::size_t index) {
  return fmt::format("{}[{}]", parent, index);
}

std::string json_excerpt(std::string_view text, std::size_t most_bytes) {
  return printable(text.substr(0, most_bytes)) + (text.size() > most_bytes ? "..." : "");
}

/// A parsed document has no positions, so this reads the text again and stops at a path, or at the syntax error.
class PathFinder : public nlohmann::json_sax<Json> {
 public:
  explicit PathFinder(std::optional<std::string> wanted) : wanted_(std::move(wanted)) {}

  std::size_t lines_before(std::string_view text) {
    if (text.find('\n') == std::string_view::npos) {
      return 0;
    }
    LineTracker tracker(text);
    Json::sax_parse(tracker.stream(), this);
    return tracker.line() - 1;
  }

  bool null() override { return passes(); }
  bool boolean(bool /*value*/) override { return passes(); }
  bool number_integer(number_integer_t /*value*/) override { return passes(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return passes(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return passes(); }
  bool string(string_t& /*value*/) override { return passes(); }
  bool binary(binary_t& /*value*/) override { return passes(); }
  bool start_object(std::size_t /*size*/) override { return enter(false); }
  bool start_array(std::size_t /*size*/) override { return enter(true); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }
  bool key(string_t& name) override {
    key_ = name;
    return true;
  }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const Json::exception& /*error*/) override {
    return false;
  }

 private:
  struct Container {
    std::string path;
    bool is_list = false;
    std::size_t items = 0;
  };

  bool passes() {
    if (!open_.empty()) {
      Container& parent = open_.back();
      path_ = parent.is_list ? item_path(parent.path, parent.items++) : member_path(parent.path, key_);
    }
    return path_ != wanted_;
  }
  bool enter(bool is_list) {
    const bool goes_on = passes();
    open_.push_back({path_.substr(0, wanted_ ? wanted_->size() : 0), is_list});  // bounded, however deep the text
    return goes_on;
  }
  bool leave() {
    open_.pop_back();
    return true;
  }

  std::optional<std::string> wanted_;
  std::vector<Container> open_;
  std::string key_;
  std::string path_;
};

/// Each level costs the parser a hundred bytes, so a large file of brackets alone would exhaust memory.
void refuse_deep_nesting(std::string_view text, std::string_view file_name, std::size_t line) {
  constexpr int deepest = 64;
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    line += letter == '\n' ? 1 : 0;
    if (in_string) {
      in_string = letter != '"';
      at += letter == '\\' ? 1 : 0;
    } else if (letter == '"') {
      in_string = true;
    } else if (letter == ']' || letter == '}') {
      --depth;
    } else if ((letter == '[' || letter == '{') && ++depth > deepest) {
      throw InputError(file_name, line, fmt::format("nested deeper than the limit of {} levels", deepest));
    }
  }
}

Json parse_json(std::string_view text, std::string_view file_name, std::size_t first_line) {
  refuse_deep_nesting(text, file_name, first_line);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    std::string_view cause = error.what();
    const std::size_t dash = cause.find(" - ");
    cause.remove_prefix(dash != std::string_view::npos ? dash + 3 : cause.find("] ") + 2);
    throw JsonSyntaxError(file_name, first_line + PathFinder(std::nullopt).lines_before(text),
                          "not valid JSON: " + json_excerpt(cause, 120));
  }
}

}  // namespace

std::optional<JsonValue> JsonValue::find(std::string_view key) const {
  if (!is_object()) {
    fail_expecting("an object");
  }
  const auto& members = value_->get_ref<const Json::object_t&>();
  const auto found = members.find(key);
  if (found == members.end() || found->second.is_null()) {
    return std::nullopt;
  }
  return JsonValue(found->second, *this, key, 0);
}

JsonValue JsonValue::at(std::string_view key) const {
  const auto found = find(key);
  if (!found) {
    fail(fmt::format("\"{}\" is missing", json_excerpt(key, 40)));
  }
  return *found;
}

std::vector<std::string_view> JsonValue::keys() const {
  if (!is_object()) {
    fail_expecting("an object");
  }
  std::vector<std::string_view> names;
  for (const auto& member : value_->get_ref<const Json::object_t&>()) {
    names.emplace_back(member.first);
  }
  return names;
}

std::size_t JsonValue::list_size() const {
  if (!is_list()) {
    fail_expecting("a list");
  }
  return value_->size();
}

JsonValue JsonValue::item(std::size_t index) const {
  return {value_->at(index), *this, {}, index};
}

bool JsonValue::is_null() const {
  return value_->is_null();
}

bool JsonValue::is_list() const {
  return value_->is_array();
}

bool JsonValue::is_object() const {
  return value_->is_object();
}

bool JsonValue::boolean() const {
  if (!value_->is_boolean()) {
    fail_expecting("true or false");
  }
  return value_->get<bool>();
}

const std::string& JsonValue::text() const {
  if (!value_->is_string()) {
    fail_expecting("text");
  }
  return value_->get_ref<const std::string&>();
}

double JsonValue::number(double lowest, double highest) const {
  if (!value_->is_number() || value_->get<double>() < lowest || value_->get<double>() > highest) {
    fail_expecting(fmt::format("a number from {} to {}", lowest, highest));
  }
  return value_->get<double>();
}

std::int64_t JsonValue::integer(std::int64_t lowest, std::int64_t highest) const {
  const double value = value_->is_number() ? value_->get<double>() : std::nan("");
  if (value != std::floor(value) || value < static_cast<double>(lowest) || value > static_cast<double>(highest)) {
    fail_expecting(fmt::format("a whole number from {} to {}", lowest, highest));
  }
  return static_cast<std::int64_t>(value);
}

std::uint64_t JsonValue::count() const {
  constexpr std::int64_t exact_in_a_double = std::int64_t{1} << 53;  // some editors save 7 as 7.0
  return value_->is_number_unsigned() ? value_->get<std::uint64_t>() : integer(0, exact_in_a_double);
}

void JsonValue::fail(std::string_view cause) const {
  throw ValueError(path(), cause);
}

void JsonValue::fail_expecting(std::string_view what) const {
  const std::string found = is_list() ? "a list" : is_object() ? "an object" : json_excerpt(value_->dump(), 40);
  fail(fmt::format("must be {}, not {}", what, found));
}

std::string JsonValue::path() const {
  if (parent_ == nullptr) {
    return {};
  }
  return parent_->is_list() ? item_path(parent_->path(), index_) : member_path(parent_->path(), key_);
}

void read_json(std::string_view text, std::string_view file_name, std::size_t first_line,
               const std::function<void(const JsonValue&)>& use) {
  const Json document = parse_json(text, file_name, first_line);
  try {
    use(JsonValue(document));
  } catch (const ValueError& error) {
    throw InputError(file_name, first_line + PathFinder(error.path).lines_before(text),
                     json_excerpt(error.path, 120) + (error.path.empty() ? "" : ": ") + error.what());
  }
}

std::string json_string(std::string_view text) {
  constexpr bool ascii_only = true;
  try {
    return Json(text).dump(-1, ' ', ascii_only);
  } catch (const Json::type_error&) {
    return Json(printable(text)).dump(-1, ' ', ascii_only);
  }
}

}  // namespace fabric_probe::stored
