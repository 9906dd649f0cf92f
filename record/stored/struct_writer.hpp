#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "record/stored/fields.hpp"
#include "record/stored/file_format.hpp"
#include "record/stored/json_writer.hpp"

namespace fabric_probe::stored {

/// Writes any struct that has a description.
class StructWriter : public JsonWriter {
 public:
  using JsonWriter::JsonWriter;

  /// Opens a file's outermost object.
  void open_file(const FileFormat& format);

  /// Numbers this set's list of names, so that later sets with the same list need not repeat it. Absent where the
  /// list has a number already, or is empty.
  std::optional<std::size_t> number_counter_list(const CounterSet& counters);
  void write_counter_names(const CounterSet& counters);

  /// Into the open object.
  template <typename Struct>
  void write_members(const Struct& object) {
    [[maybe_unused]] static const Struct defaults{};
    const auto field = [&](std::string_view name, auto member, const FieldRule& rule = {}) {
      if (!rule.required && is_blank(object.*member) && is_blank(defaults.*member)) {
        return;
      }
      key(name);
      if constexpr (std::is_unsigned_v<std::remove_cvref_t<decltype(object.*member)>>) {
        if (rule.hex) {
          write_hex(object.*member, sizeof(object.*member));
          return;
        }
      }
      write(object.*member);
    };
    describe(field, Of<Struct>{});
  }

  template <typename Value>
  void write(const Value& value) {
    if constexpr (SpelledEnum<Value>) {
      plain_text(name_of(value));
    } else if constexpr (std::is_unsigned_v<Value>) {
      count(value);
    } else if constexpr (is_optional<Value> || is_shared<Value>) {
      value ? write(*value) : null();
    } else if constexpr (is_list<Value>) {
      open_list();
      for (const auto& item : value) {
        write(item);
      }
      close_list();
    } else {
      open_object();
      write_members(value);
      close_object();
    }
  }

  void write(bool value) { boolean(value); }
  void write(int value) { integer(value); }
  void write(double value) { number(value); }
  void write(Gbps rate) { number(rate.value); }
  void write(Seconds time) { number(time.count()); }
  void write(Micros time) { number(time.count()); }
  void write(const std::string& value) { text(value); }
  void write(UtcTime time);
  void write(const PciAddress& address);
  void write(const Gid& gid);
  void write(const CounterSet& counters);
  void write(const std::map<std::string, std::string>& settings);

 private:
  /// Zero, false, empty or absent. Enums and nested structs are always spelled out.
  template <typename Value>
  static bool is_blank(const Value& value) {
    if constexpr (requires { value.empty(); }) {
      return value.empty();
    } else if constexpr (is_optional<Value> || is_shared<Value>) {
      return !value;
    } else if constexpr (std::is_arithmetic_v<Value> || std::is_same_v<Value, Gbps> || requires { value.count(); }) {
      return value == Value{};
    } else {
      return false;
    }
  }

  void write_hex(std::uint64_t value, std::size_t bytes);
  std::optional<std::size_t> find_counter_list(const CounterSet& counters) const;

  std::vector<std::vector<Counter>> counter_lists_;
};

}  // namespace fabric_probe::stored
