#include "probes/counters/port_counters.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <vector>

#include "probes/counters/rdma_netlink.hpp"
#include "record/counter_table.hpp"
#include "support/text.hpp"

namespace fabric_probe {

struct CounterFile {
  Counter counter = nullptr;
  std::string path;
};

namespace {

/// With plain system calls: it runs around every flow, and the reason for a failure matters.
CounterValue read_counter_file(const CounterFile& file) {
  std::array<char, 32> text{};
  const int descriptor = open(file.path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  const ssize_t length = descriptor < 0 ? -1 : read(descriptor, text.data(), text.size());
  const bool forbidden = length < 0 && (errno == EACCES || errno == EPERM);
  if (descriptor >= 0) {
    close(descriptor);
  }
  const auto count = length > 0 ? parse_unsigned({text.data(), static_cast<std::size_t>(length)}) : std::nullopt;
  if (!count || *count == UINT64_MAX) {  // all ones is a driver's way to say that it has no value
    return {file.counter, 0, forbidden ? Absence::needs_root : Absence::unreadable};
  }
  return {file.counter, *count};
}

std::vector<std::string> counter_names_in(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (std::string name = entry->path().filename(); name != "lifespan") {
      names.push_back(std::move(name));
    }
  }
  std::ranges::sort(names);
  return names;
}

bool is_known_value(const CounterValue& value) {
  return !value.absent;
}

}  // namespace

struct PortCounters::State {
  DriverFamily family = DriverFamily::other;
  int port = 1;
  std::vector<CounterFile> files;
  std::optional<std::uint32_t> netlink_device;  // where the driver's counters come from netlink
  Seconds lifespan{0};
  std::string unreadable_reason;

  /// Older stacks keep 32-bit totals in counters/, and the 64-bit ones as NAME_64 in counters_ext/.
  void list_port_counters(const std::filesystem::path& port_folder) {
    const std::vector<std::string> extended = counter_names_in(port_folder / "counters_ext");
    for (const std::string& name : counter_names_in(port_folder / "counters")) {
      const bool has_wide = std::ranges::binary_search(extended, name + "_64");
      files.push_back({counter_named(family, CounterGroup::port, name),
                       has_wide ? port_folder / "counters_ext" / (name + "_64") : port_folder / "counters" / name});
    }
  }

  bool list_hardware_counters(const std::filesystem::path& folder) {
    const std::vector<std::string> names = counter_names_in(folder);
    if (names.empty()) {
      return false;
    }
    for (const std::string& name : names) {
      files.push_back({counter_named(family, CounterGroup::hardware, name), folder / name});
    }
    constexpr std::uint64_t default_lifespan_ms = 10;
    const CounterValue stated = read_counter_file({nullptr, folder / "lifespan"});
    lifespan = std::chrono::milliseconds(stated.absent ? default_lifespan_ms : stated.count);
    return true;
  }

  /// Returns why netlink cannot serve this port, if it cannot.
  std::optional<std::string> try_netlink(const std::string& device) {
    try {
      const std::uint32_t index = netlink_device_index(device);
      if (netlink_port_counters(index, port).empty()) {
        return "RDMA netlink lists none";
      }
      netlink_device = index;
      return std::nullopt;
    } catch (const std::system_error& error) {
      return error.what();
    }
  }

  std::vector<NamedCount> ask_netlink() const {
    try {
      return netlink_device ? netlink_port_counters(*netlink_device, port) : std::vector<NamedCount>{};
    } catch (const std::system_error&) {
      return {};  // the device has gone; counter_changes marks what is missing from one reading as unreadable
    }
  }

  CounterSet read_kinds(bool (*wanted)(CounterKind)) const {
    CounterSet values;
    for (const CounterFile& file : files) {
      if (wanted(file.counter->kind)) {
        values.push_back(read_counter_file(file));
      }
    }
    for (const NamedCount& named : ask_netlink()) {
      const Counter counter = counter_named(family, CounterGroup::hardware, named.name);
      if (wanted(counter->kind)) {
        values.push_back(named.count == UINT64_MAX ? CounterValue{counter, 0, Absence::unreadable}
                                                   : CounterValue{counter, named.count});
      }
    }
    return values;
  }

  /// Stops at the first file that holds a number.
  std::string why_no_file_reads() const {
    bool forbidden = false;
    for (const CounterFile& file : files) {
      const CounterValue value = read_counter_file(file);
      if (!value.absent) {
        return "";
      }
      forbidden = forbidden || value.absent == Absence::needs_root;
    }
    if (files.empty()) {
      return "sysfs has no counter folder for the port, as in a container without the host's /sys";
    }
    return forbidden ? "its counter files need root" : "its counter files hold no numbers (no performance agent)";
  }
};

PortCounters::PortCounters(const std::string& sysfs_root, const PortInventory& port)
    : state_(std::make_unique<State>()) {
  state_->family = port.family;
  state_->port = port.number;
  const auto device_folder = std::filesystem::path(sysfs_root) / "class/infiniband" / port.device;
  const auto port_folder = device_folder / "ports" / std::to_string(port.number);
  state_->list_port_counters(port_folder);
  // In switchdev mode the driver's counters belong to the device.
  const bool in_sysfs = state_->list_hardware_counters(port_folder / "hw_counters") ||
                        state_->list_hardware_counters(device_folder / "hw_counters");
  const std::optional<std::string> netlink_failure = in_sysfs ? std::nullopt : state_->try_netlink(port.device);
  if (!state_->netlink_device) {
    state_->unreadable_reason = state_->why_no_file_reads();
    if (!state_->unreadable_reason.empty() && netlink_failure) {
      state_->unreadable_reason += "; " + *netlink_failure;
    }
  }
}

PortCounters::~PortCounters() = default;

CounterSet PortCounters::read_all() const {
  CounterSet values = state_->read_kinds([](CounterKind) { return true; });
  return std::ranges::any_of(values, is_known_value) ? values : CounterSet{};
}

std::optional<CounterSet> PortCounters::read_for_flow() const {
  CounterSet values = state_->read_kinds(sampled_per_flow);
  const auto shows_retries = [](const CounterValue& value) { return !value.absent && counts_resends(*value.counter); };
  return std::ranges::any_of(values, shows_retries) ? std::optional(std::move(values)) : std::nullopt;
}

CounterSet PortCounters::read_traffic() const {
  return state_->read_kinds([](CounterKind kind) {
    return kind == CounterKind::data_words || kind == CounterKind::data_bytes || kind == CounterKind::packets;
  });
}

const std::string& PortCounters::unreadable_reason() const {
  return state_->unreadable_reason;
}

Seconds PortCounters::cache_lifespan() const {
  return state_->lifespan;
}

Seconds PortCounters::traffic_refresh_period() const {
  // bnxt_re has its firmware write them to host memory once a second.
  return Seconds{state_->family == DriverFamily::bnxt_re ? 1 : 0};
}

}  // namespace fabric_probe
