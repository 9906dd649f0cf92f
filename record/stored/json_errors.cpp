#include "record/stored/json_errors.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "record/stored/json_value.hpp"
#include "support/line_numbers.hpp"
#include "support/text.hpp"

namespace fabric_probe::stored {
namespace {

using Json = nlohmann::json;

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
    } else if ((letter == '[' || letter == '{') && ++depth > deepest_json_nesting) {
      throw InputError(file_name, line, fmt::format("nested deeper than the limit of {} levels", deepest_json_nesting));
    }
  }
}

}  // namespace

std::string member_path(const std::string& parent, std::string_view key) {
  return parent.empty() ? std::string(key) : fmt::format("{}.{}", parent, key);
}

std::string item_path(const std::string& parent, std::size_t index) {
  return fmt::format("{}[{}]", parent, index);
}

std::string json_excerpt(std::string_view text, std::size_t most_bytes) {
  return printable(text.substr(0, most_bytes)) + (text.size() > most_bytes ? "..." : "");
}

void refuse_json_value(const JsonValueError& error, std::string_view text, std::string_view file_name,
                       std::size_t first_line) {
  throw InputError(file_name, first_line + PathFinder(error.path).lines_before(text),
                   json_excerpt(error.path, 120) + (error.path.empty() ? "" : ": ") + error.what());
}

void refuse_json_text(std::string_view text, std::string_view file_name, std::size_t first_line) {
  refuse_deep_nesting(text, file_name, first_line);
  try {
    [[maybe_unused]] const Json valid = Json::parse(text);
  } catch (const Json::exception& error) {
    std::string_view cause = error.what();
    const std::size_t dash = cause.find(" - ");
    cause.remove_prefix(dash != std::string_view::npos ? dash + 3 : cause.find("] ") + 2);
    throw JsonSyntaxError(file_name, first_line + PathFinder(std::nullopt).lines_before(text),
                          "not valid JSON: " + json_excerpt(cause, 120));
  }
  throw InputError(file_name, first_line, "holds a whole number of more than 64 bits, or a byte order mark");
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
