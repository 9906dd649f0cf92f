#include "record/stored/struct_reader.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <ctime>

#include "support/text.hpp"

namespace fabric_probe::stored {
namespace {

// Far beyond anything real, and small enough for sums of squares and for nanoseconds in 64 bits.
constexpr double largest_stored_number = 1e15;
constexpr double longest_stored_seconds = 1e9;

Counter read_counter_name(const JsonValue& json) {
  const auto parts = split(json.text(), '/');
  const auto family = enum_named<DriverFamily>(parts.front());
  const auto group = parts.size() > 2 ? enum_named<CounterGroup>(parts[1]) : std::nullopt;
  if (!family || !group) {
    json.fail_expecting("a counter such as \"mlx5/hw_counters/packet_seq_err\"");
  }
  return counter_named(*family, *group, json.text().substr(parts[0].size() + parts[1].size() + 2));
}

CounterSet read_counter_names(const JsonValue& names) {
  CounterSet counters(names.list_size());
  for (std::size_t index = 0; index < counters.size(); ++index) {
    counters[index].counter = read_counter_name(names.item(index));
  }
  return counters;
}

/// RFC 3339, in any zone.
std::optional<UtcTime> parse_stored_time(std::string text) {
  std::ranges::replace(text, 'T', ' ');
  std::tm parts{};
  const char* const fraction = strptime(text.c_str(), "%Y-%m-%d %H:%M:%S", &parts);
  if (fraction == nullptr) {
    return std::nullopt;
  }
  const char* const zone = *fraction == '.' ? fraction + 1 + std::strspn(fraction + 1, "0123456789") : fraction;
  const char* const end = strptime(zone, "%z", &parts);
  if (end == nullptr || *end != '\0') {
    return std::nullopt;
  }
  const std::chrono::seconds ahead_of_utc(parts.tm_gmtoff);
  const Seconds part_second(parse_number("0" + std::string(fraction, zone)).value_or(0));
  return UtcTime(std::chrono::seconds(timegm(&parts)) - ahead_of_utc) +
         std::chrono::round<std::chrono::milliseconds>(part_second);
}

}  // namespace

void check_format(const JsonValue& file, const FileFormat& format) {
  const auto name = file.is_object() ? file.find("format") : std::nullopt;
  if (!name) {
    file.fail(fmt::format("not a {} file: it has no \"format\"", format.name));
  }
  if (name->text() != format.name) {
    name->fail_expecting(fmt::format("\"{}\"", format.name));
  }
  const JsonValue version = file.at("version");
  if (const auto number = version.integer(1, INT32_MAX); number > format.version) {
    version.fail(fmt::format("this is {} version {}, and this release reads up to version {}: upgrade fabric-probe",
                             format.name, number, format.version));
  }
}

void check_index(const JsonValue& owner, std::string_view noun, std::size_t index, std::size_t size) {
  if (index >= size) {
    owner.fail(fmt::format("refers to {} {}, out of {} numbered from 0", noun, index, count_of(size, noun)));
  }
}

void StructReader::add_counter_list(const JsonValue& names) {
  counter_lists_.push_back(read_counter_names(names));
}

void StructReader::fill(const JsonValue& json, bool& value, const FieldRule& /*rule*/) {
  value = json.boolean();
}

void StructReader::fill(const JsonValue& json, double& value, const FieldRule& rule) {
  value = json.number(rule.lowest, rule.highest.value_or(largest_stored_number));
}

void StructReader::fill(const JsonValue& json, Gbps& rate, const FieldRule& rule) {
  fill(json, rate.value, rule);
}

void StructReader::fill(const JsonValue& json, Seconds& time, const FieldRule& /*rule*/) {
  time = Seconds(json.number(0, longest_stored_seconds));
}

void StructReader::fill(const JsonValue& json, Micros& time, const FieldRule& /*rule*/) {
  time = Micros(json.number(0, largest_stored_number));
}

void StructReader::fill(const JsonValue& json, UtcTime& time, const FieldRule& /*rule*/) {
  const auto parsed = parse_stored_time(std::string(json.text()));
  if (!parsed) {
    json.fail_expecting("a time such as \"2026-01-31T23:59:59.000Z\"");
  }
  time = *parsed;
}

void StructReader::fill(const JsonValue& json, std::string& value, const FieldRule& /*rule*/) {
  value = json.text();
}

void StructReader::fill(const JsonValue& json, PciAddress& address, const FieldRule& /*rule*/) {
  const auto parsed = parse_pci_address(json.text());
  if (!parsed) {
    json.fail_expecting("a PCI address such as \"0000:44:00.0\"");
  }
  address = *parsed;
}

void StructReader::fill(const JsonValue& json, Gid& gid, const FieldRule& /*rule*/) {
  if (inet_pton(AF_INET6, std::string(json.text()).c_str(), gid.data()) != 1) {
    json.fail_expecting("a GID, written as an IPv6 address");
  }
}

void StructReader::fill(const JsonValue& json, std::map<std::string, std::string>& settings,
                        const FieldRule& /*rule*/) {
  for (const std::string_view name : json.keys()) {
    settings.emplace(name, json.at(name).text());
  }
}

void StructReader::fill(const JsonValue& json, CounterSet& counters, const FieldRule& /*rule*/) const {
  if (!json.find("names") && !json.find("values")) {
    return;
  }
  if (const JsonValue names = json.at("names"); names.is_list()) {
    counters = read_counter_names(names);
  } else {
    check_index(names, "counter list", names.count(), counter_lists_.size());
    counters = counter_lists_[names.count()];
  }
  const JsonValue values = json.at("values");
  if (values.list_size() != counters.size()) {
    values.fail(fmt::format("has {} for {}", count_of(values.list_size(), "value"), count_of(counters.size(), "name")));
  }
  for (std::size_t index = 0; index < counters.size(); ++index) {
    const JsonValue value = values.item(index);
    if (value.is_object()) {
      counters[index].absent = read<Absence>(value.at("absent"));
    }
    counters[index].count = (value.is_object() ? value.at("count") : value).count();
  }
}

void StructReader::check_parts(const JsonValue& json, const NodeInventory& node) {
  for (const GpuInventory& gpu : node.gpus) {
    if (gpu.port) {
      check_index(json.at("gpus"), "port", *gpu.port, node.ports.size());
    }
    for (const PortIndex port : gpu.other_ports) {
      check_index(json.at("gpus"), "port", port, node.ports.size());
    }
  }
  for (const SharedLimit& limit : node.shared_limits) {
    for (const PortIndex port : limit.ports) {
      check_index(json.at("shared_limits"), "port", port, node.ports.size());
    }
  }
  if (std::max(node.ports.size(), node.gpus.size()) > std::numeric_limits<PortIndex>::max()) {
    json.fail("a node may have at most 65535 ports and as many GPUs");
  }
}

std::size_t StructReader::read_choice(const JsonValue& json, std::span<const char* const> names) {
  const std::string_view name = json.text();
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (name == names[index]) {
      return index;
    }
  }
  const std::vector<std::string> choices(names.begin(), names.end());
  json.fail_expecting("one of " + list_some(choices, choices.size()));
}

std::uint64_t StructReader::read_whole(const JsonValue& json, const FieldRule& rule, std::uint64_t type_limit) {
  if (rule.hex) {
    const auto value = parse_unsigned(json.text(), 16);
    if (!value || *value > type_limit) {
      json.fail_expecting(fmt::format("hexadecimal, up to \"{:#x}\"", type_limit));
    }
    return *value;
  }
  if (type_limit == UINT64_MAX) {
    return json.count();
  }
  return json.integer(std::llround(rule.lowest), std::llround(rule.highest.value_or(static_cast<double>(type_limit))));
}

}  // namespace fabric_probe::stored
