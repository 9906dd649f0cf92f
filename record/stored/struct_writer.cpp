#include "record/stored/struct_writer.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "support/text.hpp"

namespace fabric_probe::stored {

void StructWriter::open_file(const FileFormat& format) {
  open_object();
  key("format").text(format.name);
  key("version").integer(format.version);
}

std::optional<std::size_t> StructWriter::number_counter_list(const CounterSet& counters) {
  if (counters.empty() || find_counter_list(counters)) {
    return std::nullopt;
  }
  std::vector<Counter>& list = counter_lists_.emplace_back(counters.size());
  std::ranges::transform(counters, list.begin(), &CounterValue::counter);
  return counter_lists_.size() - 1;
}

std::optional<std::size_t> StructWriter::find_counter_list(const CounterSet& counters) const {
  for (std::size_t list = 0; list < counter_lists_.size(); ++list) {
    if (std::ranges::equal(counters, counter_lists_[list], {}, &CounterValue::counter)) {
      return list;
    }
  }
  return std::nullopt;
}

void StructWriter::write_counter_names(const CounterSet& counters) {
  open_list();
  for (const CounterValue& value : counters) {
    text(fmt::format("{}/{}/{}", name_of(value.counter->family), name_of(value.counter->group), value.counter->name));
  }
  close_list();
}

void StructWriter::write(const CounterSet& counters) {
  open_object();
  if (!counters.empty()) {
    key("names");
    const auto list = find_counter_list(counters);
    list ? count(*list) : write_counter_names(counters);
    key("values").open_list();
    for (const CounterValue& value : counters) {
      if (value.absent) {
        open_object();
        key("absent").text(name_of(*value.absent));
        key("count").count(value.count);
        close_object();
      } else {
        count(value.count);
      }
    }
    close_list();
  }
  close_object();
}

void StructWriter::write(UtcTime time) {
  std::string whole_seconds = to_text(time);
  whole_seconds.pop_back();
  text(fmt::format("{}.{:03}Z", whole_seconds, (time - std::chrono::floor<std::chrono::seconds>(time)).count()));
}

void StructWriter::write(const PciAddress& address) {
  plain_text(to_text(address));
}

void StructWriter::write(const Gid& gid) {
  std::array<char, INET6_ADDRSTRLEN> address{};
  text(inet_ntop(AF_INET6, gid.data(), address.data(), address.size()));
}

void StructWriter::write(const std::map<std::string, std::string>& settings) {
  open_object();
  for (const auto& [name, value] : settings) {
    escaped_key(name).text(value);
  }
  close_object();
}

void StructWriter::write_hex(std::uint64_t value, std::size_t bytes) {
  text(fmt::format("0x{:0{}x}", value, 2 * bytes));
}

}  // namespace fabric_probe::stored
