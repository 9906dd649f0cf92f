#include "probes/phy/collect.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <future>
#include <thread>

#include "probes/phy/hex_dump.hpp"
#include "probes/phy/kernel_ethtool.hpp"
#include "probes/phy/link_tool.hpp"
#include "probes/phy/mlxlink_output.hpp"
#include "support/colour_codes.hpp"
#include "support/input.hpp"
#include "support/subprocess.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr const char* error_rates_subject = "bit error rates";
constexpr const char* module_subject = "cable identity and lane power";
constexpr const char* statistics_subject = "ethtool statistics";
constexpr const char* plr_subject = "link-level retransmissions";

PhysicalReading nothing_of(const char* what, std::string why) {
  return {.uncollected = {{what, std::move(why)}}};
}

/// One source's part of a reading. A call into a stuck driver cannot be cancelled, so its thread may be left behind.
class PendingPart {
 public:
  PendingPart(const char* subject, std::function<PhysicalReading()> read) : subject_(subject) {
    // Caught here, since TSan cannot see how libstdc++ shares an exception between threads.
    std::packaged_task<PhysicalReading()> task([subject, read = std::move(read)] {
      try {
        return read();
      } catch (const std::exception& error) {
        return nothing_of(subject, error.what());
      }
    });
    part_ = task.get_future();
    try {
      std::thread(std::move(task)).detach();
    } catch (const std::system_error&) {
      part_ = {};
    }
  }

  PhysicalReading get(std::chrono::steady_clock::time_point deadline) {
    if (!part_.valid() || part_.wait_until(deadline) != std::future_status::ready) {
      return nothing_of(subject_, part_.valid() ? "the driver did not answer in time" : "no thread could be started");
    }
    return part_.get();
  }

 private:
  const char* subject_;
  std::future<PhysicalReading> part_;
};

/// A container or a copied sysfs can show a name that, here, belongs to another device.
void require_own_interface(const PortInventory& port) {
  if (port.netdev.empty()) {
    throw std::runtime_error("the port has no network interface here");
  }
  if (port.pci && interface_pci_address(port.netdev) != port.pci) {
    throw std::runtime_error("its network interface is a bond, a VLAN or another device's");
  }
}

PhysicalReading statistics_from_kernel(const PortInventory& port) {
  require_own_interface(port);
  PhysicalReading part{.statistics = interface_statistics(port.netdev)};
  std::string text = "NIC statistics:\n";
  for (const Statistic& statistic : part.statistics) {
    text += fmt::format("     {}: {}\n", statistic.name, statistic.count);
  }
  part.outputs.push_back({fmt::format("ethtool -S {} (read from the kernel)", port.netdev), std::move(text)});
  std::erase_if(part.statistics, [](const Statistic& statistic) { return !is_physical_statistic(statistic.name); });
  if (part.statistics.empty()) {
    part.uncollected.push_back({statistics_subject, "the driver has no physical-layer counters that we know"});
  }
  return part;
}

PhysicalReading module_from_kernel(const PortInventory& port) {
  require_own_interface(port);
  try {
    const ModuleMemory memory =
        fetch_module_memory([&](const MemorySpan& span) { return read_module_span(port.netdev, span); });
    PhysicalReading part{
        .outputs = {{fmt::format("ethtool -m {} hex on (read from the kernel; latched flags left out)", port.netdev),
                     hex_dump_of(memory)}}};
    decode_module_memory(memory, "the module", part);
    return part;
  } catch (const std::system_error& error) {
    return nothing_of(module_subject, error.code().value() == EPERM
                                          ? "reading the module needs root (CAP_NET_ADMIN)"
                                          : "the driver gave no module: " + error.code().message());
  }
}

std::string why_tool_failed(const std::string& tool, const ProgramRun& run, const std::string& address) {
  if (run.end != ProgramEnd::exited) {
    return tool + " " + run.ending_text() + (run.end == ProgramEnd::timed_out ? ", and was left to finish" : "");
  }
  if (run.status != 0 && geteuid() != 0) {
    return tool + " needs root";
  }
  std::string said = without_colours(run.errors + run.output);
  said.erase(0, said.find("-E-"));
  said = said.substr(0, std::min<std::size_t>(said.find_first_of("\n\""), 160));
  if (const std::size_t at = said.find(address); at != std::string::npos) {
    said.replace(at, address.size(), "DEVICE");
  }
  return tool + " " + (run.status == 0 ? "printed no reading" : run.ending_text()) + (said.empty() ? "" : ": " + said);
}

std::string adapter_is_busy(const std::string& tool) {
  return "an earlier " + tool + " used up the time on this adapter";
}

PhysicalReading reading_from_tool(const LinkTool& link_tool) {
  const std::string tool = link_tool.name();
  const std::string address = to_text(link_tool.port);
  const auto started = link_tool.run({"-m", "-c", "--json"});
  if (!started) {
    return nothing_of(error_rates_subject, adapter_is_busy(tool));
  }
  const ProgramRun& run = *started;
  PhysicalReading part;
  try {
    // It exits with 1 when any one register is refused, and still prints the rest.
    part = holds_json(run.output) ? read_mlxlink_json(run.output, tool)
                                  : read_mlxlink_text(LabelledLines(run.output, tool));
    if (!part.errors) {
      part.uncollected.push_back({error_rates_subject, tool + " gave none"});
    }
  } catch (const InputError& error) {
    part = nothing_of(error_rates_subject, run.succeeded() ? error.what() : why_tool_failed(tool, run, address));
  }
  if (!run.output.empty() || !run.errors.empty()) {
    part.outputs.push_back({fmt::format("{} -d {} -m -c --json", tool, address), run.output + run.errors});
  }
  return part;
}

/// The tool gives these counts only in a file that it creates.
PhysicalReading plr_from_tool(const LinkTool& link_tool) {
  std::string folder = std::filesystem::temp_directory_path() / "fabric-probe-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "no temporary folder");
  }
  const std::unique_ptr<const std::string, void (*)(const std::string*)> removed(&folder, [](const std::string* path) {
    std::error_code ignored;
    std::filesystem::remove_all(*path, ignored);
  });
  const std::string tool = link_tool.name();
  const std::string address = to_text(link_tool.port);
  const std::string file = folder + "/amber.csv";
  const auto run = link_tool.run({"--amber_collect", file});
  if (!run || !std::filesystem::exists(file)) {
    return nothing_of(plr_subject, run ? why_tool_failed(tool, *run, address) : adapter_is_busy(tool));
  }
  std::string csv = read_bytes(file, most_tool_bytes);
  const auto plr = read_amber_plr(csv);
  PhysicalReading part =
      plr ? PhysicalReading{.errors = BitErrors{.plr = plr}} : nothing_of(plr_subject, tool + " gave none");
  part.outputs.push_back({fmt::format("{} -d {} --amber_collect amber.csv", tool, address), std::move(csv)});
  return part;
}

void merge_part(PhysicalReading part, PhysicalReading& reading) {
  if (part.module && (!reading.module || (reading.module->rx_mw.empty() && !part.module->rx_mw.empty()))) {
    reading.module = std::move(part.module);
  }
  if (part.errors && part.errors->plr) {
    (reading.errors ? *reading.errors : reading.errors.emplace()).plr = part.errors->plr;
  }
  std::ranges::move(part.statistics, std::back_inserter(reading.statistics));
  std::ranges::move(part.outputs, std::back_inserter(reading.outputs));
  std::ranges::move(part.uncollected, std::back_inserter(reading.uncollected));
}

/// Decides only whether raw output is worth its room in the journal; diagnosis is stricter.
bool looks_bad(const PhysicalReading& reading) {
  if (!reading.module) {
    return !reading.tool_advice.empty();
  }
  const ModuleReading& module = *reading.module;
  const double least_mw = module.rx_limits.low_warning.value_or(module.rx_limits.low_alarm.value_or(0));
  const auto is_weak = [&](double mw) { return is_dark(mw) || mw < least_mw; };
  return !reading.tool_advice.empty() || std::ranges::count_if(module.rx_mw, is_weak) > std::ssize(module.idle_lanes);
}

std::optional<std::filesystem::path> find_link_tool(std::string_view folders) {
  const auto mlxlink = find_program("mlxlink", folders);
  return mlxlink ? mlxlink : find_program("mstlink", folders);
}

}  // namespace

std::shared_ptr<const PhysicalReading> collect_physical(const PortInventory& port, const PhysicalRequest& request) {
  if (port.software) {
    return nullptr;
  }
  const auto taken = std::chrono::time_point_cast<UtcTime::duration>(std::chrono::system_clock::now());
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::ceil<std::chrono::milliseconds>(request.time_limit);
  const bool infiniband = port.link_layer == LinkLayer::infiniband;
  const bool has_tool = port.family == DriverFamily::mlx5 && port.pci;
  const auto program = has_tool && !request.skip_mlxlink ? find_link_tool(request.program_folders) : std::nullopt;

  std::vector<PendingPart> parts;
  // An IPoIB interface cannot read the module, and its counters may not be live.
  if (!infiniband) {
    parts.emplace_back(statistics_subject, [port] { return statistics_from_kernel(port); });
    parts.emplace_back(module_subject, [port] { return module_from_kernel(port); });
  }
  PhysicalReading reading;
  if (program) {
    LinkTool tool{*program, *port.pci, request.sysfs_root, deadline, request.time_limit / 4};
    reading = reading_from_tool(tool);
    if (infiniband && request.in_question && reading.errors) {
      tool.deadline -= std::chrono::ceil<std::chrono::milliseconds>(request.time_limit / 20);  // to read its file
      parts.emplace_back(plr_subject, [tool] { return plr_from_tool(tool); });
    }
  } else if (has_tool || infiniband) {
    reading = nothing_of(error_rates_subject, !has_tool ? "no tool is known for this adapter"
                                              : request.skip_mlxlink
                                                  ? "mlxlink is turned off (--mlxlink off)"
                                                  : "neither mlxlink nor mstlink is on the PATH (they need root)");
  }
  const bool tool_gave_power = reading.module && !reading.module->rx_mw.empty();
  if (infiniband && !reading.module && !reading.uncollected.empty()) {
    reading.uncollected.front().what = fmt::format("{}, {}", error_rates_subject, module_subject);
  }
  for (PendingPart& part : parts) {
    merge_part(part.get(deadline), reading);
  }
  // What one source could not give, another may have.
  const bool kernel_gave_rates = statistic_named(reading, "rx_pcs_symbol_err_phy").has_value();
  std::erase_if(reading.uncollected, [&](const Uncollected& item) {
    return (reading.module && item.what == module_subject) || (tool_gave_power && item.what == "lane power") ||
           (kernel_gave_rates && item.what == error_rates_subject);
  });
  if (!request.closing || (!request.in_question && !looks_bad(reading))) {
    reading.outputs.clear();
  }
  reading.taken = taken;
  return std::make_shared<const PhysicalReading>(std::move(reading));
}

}  // namespace fabric_probe
