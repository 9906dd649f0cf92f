#include "probes/sim/scenario_fields.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "support/input.hpp"
#include "support/line_numbers.hpp"
#include "support/text.hpp"

namespace fabric_probe::sim {
namespace {

constexpr std::size_t most_faults = 1000;

/// Listens to the JSON parser, which gives no positions: the line comes from how far it has read.
class FieldCollector : public nlohmann::json::json_sax_t {
 public:
  FieldCollector(std::string_view json, std::string_view file_name)
      : file_name_(file_name), tracker_(json), fields_{Fields(file_name, 1), {}} {}

  ScenarioFields collect() && {
    nlohmann::json::sax_parse(tracker_.stream(), this);
    return std::move(fields_);
  }

  bool null() override { return add({}); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(static_cast<double>(value)); }
  bool number_unsigned(number_unsigned_t value) override { return add(std::uint64_t{value}); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return add({}); }

  bool key(string_t& key) override {
    key_ = std::move(key);
    key_line_ = line();
    return true;
  }

  bool start_object(std::size_t /*size*/) override {
    if (level_ == Level::outside) {
      level_ = Level::cluster;
    } else if (level_ == Level::fault_list) {
      if (fields_.faults.size() == most_faults) {
        refuse(fmt::format("more than the limit of {} faults", most_faults));
      }
      fields_.faults.emplace_back(file_name_, line());
      level_ = Level::fault;
    } else {
      refuse_nested("an object");
    }
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    if (level_ != Level::cluster || key_ != "faults") {
      refuse_nested("a list");
    }
    fields_.cluster.add(key_, {}, key_line_);
    level_ = Level::fault_list;
    return true;
  }

  bool end_object() override {
    level_ = level_ == Level::fault ? Level::fault_list : Level::outside;
    return true;
  }

  bool end_array() override {
    level_ = Level::cluster;
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    const std::string_view what = error.what();
    const std::size_t colon = what.find(": ");
    refuse("not valid JSON: " + printable(what.substr(colon == std::string_view::npos ? 0 : colon + 2, 200)));
  }

 private:
  enum class Level { outside, cluster, fault_list, fault };

  std::size_t line() { return tracker_.line(); }

  [[noreturn]] void refuse(std::string_view cause) { throw InputError(file_name_, line(), cause); }

  void require_member() {
    if (level_ == Level::outside) {
      refuse(R"(a scenario is a JSON object, such as {"nodes": 48})");
    }
    if (level_ == Level::fault_list) {
      refuse(R"(each fault is an object, such as {"kind": "down", "link": "n0:mlx5_0:1"})");
    }
    if (level_ == Level::cluster && key_ == "faults") {
      refuse(R"("faults" must be a list)");
    }
  }

  [[noreturn]] void refuse_nested(std::string_view what) {
    require_member();
    refuse(fmt::format(R"("{}" cannot be {})", printable(key_.substr(0, 60)), what));
  }

  bool add(Fields::Value value) {
    require_member();
    (level_ == Level::fault ? fields_.faults.back() : fields_.cluster).add(key_, std::move(value), key_line_);
    return true;
  }

  std::string_view file_name_;
  LineTracker tracker_;
  ScenarioFields fields_;
  Level level_ = Level::outside;
  std::string key_;
  std::size_t key_line_ = 1;
};

}  // namespace

void Fields::add(const std::string& key, Value value, std::size_t line) {
  if (!members_.try_emplace(key, Member{std::move(value), line}).second) {
    throw InputError(file_name_, line, fmt::format(R"("{}" is given twice)", printable(key.substr(0, 60))));
  }
}

template <typename Type>
std::optional<Type> Fields::typed(const std::string& key, std::string_view wanted) const {
  if (!has(key)) {
    return std::nullopt;
  }
  if (const auto* value = std::get_if<Type>(&members_.at(key).value)) {
    return *value;
  }
  refuse(key, fmt::format(R"("{}" must be {})", key, wanted));
}

std::optional<bool> Fields::flag(const std::string& key) const {
  return typed<bool>(key, "true or false");
}

std::optional<std::string> Fields::text(const std::string& key) const {
  return typed<std::string>(key, "a string");
}

std::optional<double> Fields::number(const std::string& key, double lowest, double highest) const {
  if (!has(key)) {
    return std::nullopt;
  }
  const std::string wanted = fmt::format("a number from {:g} to {:g}", lowest, highest);
  const auto* count = std::get_if<std::uint64_t>(&members_.at(key).value);
  const double value = count != nullptr ? static_cast<double>(*count) : *typed<double>(key, wanted);
  if (value < lowest || value > highest) {
    refuse(key, fmt::format(R"("{}" must be {}, not {:g})", key, wanted, value));
  }
  return value;
}

std::optional<std::uint64_t> Fields::whole(const std::string& key, std::uint64_t lowest, std::uint64_t highest) const {
  if (!has(key)) {
    return std::nullopt;
  }
  const std::string wanted = fmt::format("a whole number from {} to {}", lowest, highest);
  const auto* real = std::get_if<double>(&members_.at(key).value);
  const bool written_as_real = real != nullptr && *real >= 0 && *real < 1e18 && *real == std::floor(*real);
  const std::uint64_t value = written_as_real ? static_cast<std::uint64_t>(*real) : *typed<std::uint64_t>(key, wanted);
  if (value < lowest || value > highest) {
    refuse(key, fmt::format(R"("{}" must be {}, not {})", key, wanted, value));
  }
  return value;
}

void Fields::allow_only(std::string_view known, std::string_view owner) const {
  for (const auto& [key, member] : members_) {
    if (!lists(known, key)) {
      refuse(key, fmt::format(R"(unknown field "{}"; {} takes {})", printable(key.substr(0, 60)), owner,
                              with_commas(known)));
    }
  }
}

void Fields::refuse(const std::string& key, std::string_view cause) const {
  throw InputError(file_name_, has(key) ? members_.at(key).line : line_, cause);
}

ScenarioFields read_scenario_fields(std::string_view json, std::string_view file_name) {
  return FieldCollector(json, file_name).collect();
}

bool lists(std::string_view words, std::string_view word) {
  const auto pieces = split(words, ' ');
  return !word.empty() && std::ranges::find(pieces, word) != pieces.end();
}

std::string with_commas(std::string_view words) {
  auto pieces = split(words, ' ');
  std::erase(pieces, "");
  return fmt::format("{}", fmt::join(pieces, ", "));
}

}  // namespace fabric_probe::sim
