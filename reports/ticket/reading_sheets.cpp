#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "record/dossier.hpp"
#include "record/far_end.hpp"
#include "reports/ticket/sheet.hpp"
#include "support/text.hpp"

// Raw readings from before and after the load.

namespace fabric_probe {
namespace {

/// Rows of a name and what was read before and after, in the order first seen.
class ReadingTable {
 public:
  static constexpr std::size_t change_column = 3;

  static std::size_t column_of(Moment moment) { return moment == Moment::start ? 1 : 2; }

  void set(const std::string& name, std::size_t column, std::string value) {
    if (value.empty()) {
      return;
    }
    const auto [entry, is_new] = row_of_.try_emplace(name, rows_.size());
    if (is_new) {
      rows_.push_back({name, "-", "-", ""});
    }
    rows_[entry->second][column] = std::move(value);
  }

  void write(Sheet& sheet, std::string_view title, bool with_changes) const {
    sheet.heading(title);
    if (rows_.empty()) {
      sheet.line("  not read");
    } else {
      sheet.table({"", "before", "after", with_changes ? "change" : ""}, rows_);
    }
  }

 private:
  std::vector<SheetRow> rows_;
  std::map<std::string, std::size_t> row_of_;
};

void write_pcie_readings(Sheet& sheet, const TicketCase& ticket) {
  ReadingTable table;
  for (const Moment moment : {Moment::start, Moment::end}) {
    const NodeSnapshot* node = saved_node_snapshot(ticket.record, ticket.request.link, moment);
    for (const HopSample& hop : node != nullptr ? std::span(node->hops) : std::span<const HopSample>()) {
      if (std::ranges::count(ticket.port.pcie_path, hop.lower, &PcieHop::lower) == 0) {
        continue;
      }
      const std::size_t column = ReadingTable::column_of(moment);
      table.set(to_text(hop.lower) + " errors: correctable, non-fatal, fatal", column,
                hop.aer ? fmt::format("{}, {}, {}", hop.aer->correctable, hop.aer->nonfatal, hop.aer->fatal) : "");
      table.set(to_text(hop.lower) + " under load", column, hop.under_load ? to_text(*hop.under_load) : "");
    }
  }
  table.write(sheet, "The adapter's PCIe links", false);
}

template <typename Number>
std::string number_if_read(const std::optional<Number>& number) {
  return number ? fmt::format("{}", *number) : "";
}

void add_module_rows(ReadingTable& table, std::size_t column, const ModuleReading& module) {
  table.set("module", column, join_known({module.form, module_identity(module)}));
  table.set("temperature, C", column, module.temperature_c ? fmt::format("{:.1f}", *module.temperature_c) : "");
  const auto add_power = [&](std::string_view way, const std::vector<double>& lanes, const ModuleLimits& limits) {
    for (int lane = 1; lane <= std::ssize(lanes); ++lane) {
      const bool idle = std::ranges::count(module.idle_lanes, lane) > 0;
      table.set(fmt::format("{} power, lane {}", way, lane), column, idle ? "not in use" : power_text(lanes[lane - 1]));
    }
    const auto limit = [](std::string_view label, std::optional<double> mw) {
      return mw ? fmt::format("{} {:.2f} dBm", label, to_dbm(*mw)) : "";
    };
    table.set(fmt::format("{} power, low limits", way), column,
              join_known({limit("warning", limits.low_warning), limit("alarm", limits.low_alarm)}));
    table.set(fmt::format("{} power, high limits", way), column,
              join_known({limit("warning", limits.high_warning), limit("alarm", limits.high_alarm)}));
  };
  add_power("rx", module.rx_mw, module.rx_limits);
  add_power("tx", module.tx_mw, module.tx_limits);
}

void add_bit_error_rows(ReadingTable& table, std::size_t column, const BitErrors& errors) {
  table.set("seconds since cleared", column,
            errors.since_clear ? fmt::format("{:.0f}", errors.since_clear->count()) : "");
  table.set("raw BER", column, number_if_read(errors.raw_ber));
  table.set("effective BER", column, number_if_read(errors.effective_ber));
  table.set("symbol BER", column, number_if_read(errors.symbol_ber));
  table.set("effective errors", column, number_if_read(errors.effective_errors));
  table.set("symbol errors", column, number_if_read(errors.symbol_errors));
  table.set("link-downs", column, number_if_read(errors.link_downs));
  for (std::size_t lane = 0; lane < errors.raw_errors_by_lane.size(); ++lane) {
    table.set(fmt::format("raw errors, lane {}", lane + 1), column, std::to_string(errors.raw_errors_by_lane[lane]));
  }
  for (std::size_t lane = 0; lane < errors.raw_ber_by_lane.size(); ++lane) {
    table.set(fmt::format("raw BER, lane {}", lane + 1), column, fmt::format("{}", errors.raw_ber_by_lane[lane]));
  }
  if (const auto& plr = errors.plr) {
    table.set("codewords received in error", column,
              fmt::format("{} of {}", plr->received_code_errors, plr->received_codes));
    table.set("codewords resent", column, fmt::format("{} of {}", plr->resent_codes, plr->sent_codes));
  }
}

void add_physical_rows(ReadingTable& table, Moment moment, const PortSnapshot& port) {
  const std::size_t column = ReadingTable::column_of(moment);
  table.set("port state", column, std::string(name_of(port.state)));
  if (!port.physical) {
    return;
  }
  const PhysicalReading& reading = *port.physical;
  table.set("read at (UTC)", column, reading.taken ? to_text(*reading.taken) : "");
  table.set("link rate", column, reading.link_rate ? to_text(*reading.link_rate) : "");
  table.set("lanes", column, number_if_read(reading.link_lanes));
  table.set("FEC", column, reading.fec);
  table.set("vendor tool's advice", column, reading.tool_advice);
  table.set("status opcode", column, number_if_read(reading.status_opcode));
  if (reading.module) {
    add_module_rows(table, column, *reading.module);
  }
  if (reading.errors) {
    add_bit_error_rows(table, column, *reading.errors);
  }
  for (const Statistic& statistic : reading.statistics) {
    table.set(statistic.name, column, std::to_string(statistic.count));
  }
}

}  // namespace

void write_counter_table(Sheet& sheet, std::string_view title, const CounterSet& before, const CounterSet& after) {
  ReadingTable table;
  const auto fill = [&](const CounterSet& values, std::size_t column, std::string_view sign) {
    for (const CounterValue& value : values) {
      table.set(fmt::format("{}/{}", name_of(value.counter->group), value.counter->name), column,
                value.absent ? std::string(name_of(*value.absent)) : fmt::format("{}{}", sign, value.count));
    }
  };
  fill(before, ReadingTable::column_of(Moment::start), "");
  fill(after, ReadingTable::column_of(Moment::end), "");
  if (!before.empty() && !after.empty()) {
    fill(counter_changes(before, after), ReadingTable::change_column, "+");
  }
  table.write(sheet, title, true);
}

void write_counters_sheet(Sheet& sheet, const TicketCase& ticket) {
  const auto own = [](const PortSnapshot* port) { return port != nullptr ? port->counters : CounterSet{}; };
  const auto switch_side = [](const PortSnapshot* port) {
    return port != nullptr && port->far_end ? port->far_end->counters : CounterSet{};
  };
  sheet.line(fmt::format("Raw counters of {}, before and after the load. The probe clears none.", ticket.row.id));
  write_counter_table(sheet, "The adapter's port", own(ticket.before), own(ticket.after));
  write_counter_table(sheet, "The switch's port, which receives what the adapter sends", switch_side(ticket.before),
                      switch_side(ticket.after));
  write_pcie_readings(sheet, ticket);
}

void write_physical_sheet(Sheet& sheet, const TicketCase& ticket) {
  ReadingTable table;
  if (ticket.before != nullptr) {
    add_physical_rows(table, Moment::start, *ticket.before);
  }
  if (ticket.after != nullptr) {
    add_physical_rows(table, Moment::end, *ticket.after);
  }
  sheet.line(fmt::format("Physical layer of {}, before and after the load. Lanes count from 1.", ticket.row.id));
  table.write(sheet, "At the adapter's end", false);
}

void write_kernel_log_sheet(Sheet& sheet, const TicketCase& ticket) {
  if (ticket.dossier == nullptr) {
    sheet.line("The kernel's log was not read; not-collected.txt says why.");
    return;
  }
  const PortDossier& dossier = *ticket.dossier;
  sheet.line(fmt::format("{} about {}, read at {} (UTC), {:.0f} s after boot",
                         count_of(dossier.kernel_log.size(), "kernel log line"), ticket.row.id, to_text(dossier.taken),
                         dossier.uptime.count()));
  if (!dossier.kernel_log_gap.empty()) {
    sheet.line("Incomplete: " + dossier.kernel_log_gap);
  }
  for (const std::string& line : dossier.kernel_log) {
    sheet.line(line);
  }
}

}  // namespace fabric_probe
