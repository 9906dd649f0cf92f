#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace fabric_probe::sim {

/// The members of one JSON object, each with its line. Every refusal is an InputError.
class Fields {
 public:
  /// monostate: null, or a list or object.
  using Value = std::variant<std::monostate, bool, std::uint64_t, double, std::string>;

  Fields(std::string_view file_name, std::size_t line) : file_name_(file_name), line_(line) {}

  void add(const std::string& key, Value value, std::size_t line);

  bool has(const std::string& key) const { return members_.contains(key); }
  std::optional<bool> flag(const std::string& key) const;
  std::optional<std::string> text(const std::string& key) const;
  std::optional<double> number(const std::string& key, double lowest, double highest) const;
  std::optional<std::uint64_t> whole(const std::string& key, std::uint64_t lowest, std::uint64_t highest) const;

  /// `known` is separated by blanks.
  void allow_only(std::string_view known, std::string_view owner) const;
  /// At the key's line, or the object's where it is absent.
  [[noreturn]] void refuse(const std::string& key, std::string_view cause) const;

 private:
  struct Member {
    Value value;
    std::size_t line = 0;
  };

  template <typename Type>
  std::optional<Type> typed(const std::string& key, std::string_view wanted) const;

  std::string_view file_name_;
  std::size_t line_;
  std::map<std::string, Member> members_;
};

struct ScenarioFields {
  Fields cluster;
  std::vector<Fields> faults;
};

ScenarioFields read_scenario_fields(std::string_view json, std::string_view file_name);

/// Whether a blank-separated list holds the word.
bool lists(std::string_view words, std::string_view word);
/// "a, b, c".
std::string with_commas(std::string_view words);

}  // namespace fabric_probe::sim
