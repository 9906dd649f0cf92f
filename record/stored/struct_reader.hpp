#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "record/stored/fields.hpp"
#include "record/stored/file_format.hpp"
#include "record/stored/json_value.hpp"

namespace fabric_probe::stored {

/// Refuses another kind of file, and a version newer than ours.
void check_format(const JsonValue& file, const FileFormat& format);

/// Fails at `owner` unless the index names one of `size` things.
void check_index(const JsonValue& owner, std::string_view noun, std::size_t index, std::size_t size);

/// Reads any struct that has a description. Unknown keys are ignored, and missing ones keep their defaults.
class StructReader {
 public:
  /// The next numbered list of counter names.
  void add_counter_list(const JsonValue& names);
  std::size_t counter_list_count() const { return counter_lists_.size(); }

  template <typename Value>
  Value read(const JsonValue& json) const {
    Value value{};
    fill(json, value, {});
    return value;
  }

 private:
  template <typename Value>
  void fill(const JsonValue& json, Value& value, const FieldRule& rule) const {
    if constexpr (SpelledEnum<Value>) {
      value = static_cast<Value>(read_choice(json, spellings(value)));
    } else if constexpr (std::is_integral_v<Value>) {
      value = static_cast<Value>(read_whole(json, rule, std::numeric_limits<Value>::max()));
    } else if constexpr (is_optional<Value>) {
      if (!json.is_null()) {
        fill(json, value.emplace(), rule);
      }
    } else if constexpr (is_shared<Value>) {
      using Held = std::remove_const_t<typename Value::element_type>;
      value = std::make_shared<const Held>(read<Held>(json));
    } else if constexpr (is_list<Value>) {
      const std::size_t size = json.list_size();
      value.clear();
      value.reserve(size);
      for (std::size_t index = 0; index < size; ++index) {
        value.push_back(read<typename Value::value_type>(json.item(index)));
      }
    } else {
      const auto field = [&](std::string_view name, auto member, const FieldRule& member_rule = {}) {
        if (const auto found = member_rule.required ? json.at(name) : json.find(name)) {
          fill(*found, value.*member, member_rule);
        }
      };
      describe(field, Of<Value>{});
      if constexpr (requires { check_parts(json, value); }) {
        check_parts(json, value);
      }
    }
  }

  static void fill(const JsonValue& json, bool& value, const FieldRule& rule);
  static void fill(const JsonValue& json, double& value, const FieldRule& rule);
  static void fill(const JsonValue& json, Gbps& rate, const FieldRule& rule);
  static void fill(const JsonValue& json, Seconds& time, const FieldRule& rule);
  static void fill(const JsonValue& json, Micros& time, const FieldRule& rule);
  static void fill(const JsonValue& json, UtcTime& time, const FieldRule& rule);
  static void fill(const JsonValue& json, std::string& value, const FieldRule& rule);
  static void fill(const JsonValue& json, PciAddress& address, const FieldRule& rule);
  static void fill(const JsonValue& json, Gid& gid, const FieldRule& rule);
  static void fill(const JsonValue& json, std::map<std::string, std::string>& settings, const FieldRule& rule);
  void fill(const JsonValue& json, CounterSet& counters, const FieldRule& rule) const;

  static void check_parts(const JsonValue& json, const NodeInventory& node);
  static std::size_t read_choice(const JsonValue& json, std::span<const char* const> names);
  /// A negative value comes back modulo 2^64.
  static std::uint64_t read_whole(const JsonValue& json, const FieldRule& rule, std::uint64_t type_limit);

  std::vector<CounterSet> counter_lists_;
};

}  // namespace fabric_probe::stored
