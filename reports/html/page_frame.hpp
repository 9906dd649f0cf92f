#pragma once

#include <functional>
#include <iosfwd>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "record/repair_list.hpp"
#include "record/stored/json_writer.hpp"
#include "reports/html/assets.hpp"

namespace fabric_probe {

/// The JSON that a page's script reads, streamed into its script element.
class PageData {
 public:
  explicit PageData(std::ostream& out) : out_(out) {}

  stored::JsonWriter& json() { return json_; }
  /// As a terminal would show it.
  void text(std::string_view raw);
  void text_or_null(const std::optional<std::string>& raw) { raw ? text(*raw) : json_.null(); }
  /// Five significant digits, or null.
  void figure(std::optional<double> value);
  void rate(std::optional<Gbps> value) { figure(value ? std::optional(value->value) : std::nullopt); }

  /// A list of whatever `put` writes for each item.
  template <typename Items, typename Put>
  void list(const Items& items, Put put) {
    json_.open_list();
    for (const auto& item : items) {
      put(item);
      if (json_.worth_draining()) {
        drain();
      }
    }
    json_.close_list();
  }

  /// A list of whatever `put` writes: a row whose columns the script knows by position.
  template <typename Put>
  void row(Put put) {
    json_.open_list();
    put();
    json_.close_list();
  }

  PageData& key(std::string_view name) {
    json_.key(name);
    return *this;
  }

  void drain();

 private:
  std::ostream& out_;
  stored::JsonWriter json_;
};

struct PageFrame {
  const EmbeddedText& script;
  std::string plain_text;  // the table: all that a viewer which runs no scripts can show
  std::function<void(PageData&)> add_members;
  std::span<const RepairItem> repairs = {};
};

/// The whole file, with the verdict, findings and gaps already among its data.
void write_page_frame(std::ostream& out, const RunResult& result, const PageFrame& frame);

}  // namespace fabric_probe
