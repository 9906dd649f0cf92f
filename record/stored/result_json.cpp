#include "record/stored/result_json.hpp"

#include <algorithm>
#include <ostream>

#include "record/pairs_csv.hpp"
#include "record/physical.hpp"
#include "record/repair.hpp"
#include "record/stored/json_writer.hpp"
#include "record/stored_files.hpp"
#include "support/text.hpp"

// Users script against this shape, and docs/result.schema.json describes it. Unlike the stored forms, it has every
// key every time.

namespace fabric_probe {
namespace {

class ResultWriter {
 public:
  explicit ResultWriter(std::ostream& out) : out_(out) {}

  void write(const RunResult& result, const std::function<void(stored::JsonWriter&)>& add_members) {
    tail_latency_ = has_tail_latency(result.source);
    json_.open_object();
    member("schema", 1);
    member("source", result.source);
    member("verdict", result.verdict);
    member("elapsed_s", result.elapsed);
    json_.break_lines_to(4);
    member("started", result.started);
    member("start_up_s", result.start_up);
    member("node_count", result.node_count);
    member("rail_count", result.rail_count);
    member("loaded_share", result.loaded_share);
    member("sensitivity", result.sensitivity);
    member("coverage", result.coverage);
    if (result.module) {
      member("module", result.module->ports.front().reading.module.value_or(ModuleReading{}));
      member("ports", result.module->ports);
    }
    member("findings", result.findings);
    json_.break_lines_to(2);
    member("not_covered", result.not_covered);
    member("repairs", result.repairs);
    member("links", result.links);
    member("switch_links", result.switch_links);
    add_members(json_);
    json_.close_object();
    json_.end_line();
    json_.drain_to(out_);
  }

 private:
  static constexpr int significant_digits = 6;

  static std::optional<std::string> if_known(const std::string& text) {
    return text.empty() ? std::nullopt : std::optional(text);
  }

  template <typename Value>
  void member(std::string_view key, const Value& value) {
    json_.key(key);
    put(value);
  }

  template <typename Value>
  void put(const std::optional<Value>& value) {
    value ? put(*value) : json_.null();
  }

  template <typename Item>
  void put(const std::vector<Item>& items) {
    json_.open_list();
    for (const Item& item : items) {
      put(item);
      if (json_.worth_draining()) {
        json_.drain_to(out_);
      }
    }
    json_.close_list();
  }

  void put(SpelledEnum auto value) { json_.text(name_of(value)); }
  void put(int value) { json_.integer(value); }
  void put(std::size_t value) { json_.count(value); }
  void put(double value) { json_.rounded_number(value, significant_digits); }
  void put(Gbps rate) { put(rate.value); }
  void put(Seconds time) { put(time.count()); }
  void put(Micros time) { put(time.count()); }
  void put(UtcTime time) { put(to_text(time)); }
  void put(const std::string& text) { json_.text(text); }

  /// An object even when unmeasured, so that `.latency_us.p99` is always there to read.
  void put(const std::optional<Latency>& latency) {
    const auto figure = [&](Micros Latency::* which) {
      return latency ? std::optional((*latency).*which) : std::nullopt;
    };
    json_.open_object();
    member("p50", figure(&Latency::p50));
    member("p99", tail_latency_ ? figure(&Latency::p99) : std::nullopt);
    member("max", tail_latency_ ? figure(&Latency::max) : std::nullopt);
    json_.close_object();
  }

  void put(const StartUpTimes& times) {
    json_.open_object();
    member("mpi", times.mpi);
    member("discovery", times.discovery);
    member("adapters", times.adapters);
    member("gpus", times.gpus);
    member("counters", times.counters);
    json_.close_object();
  }

  void put(const Sensitivity& sensitivity) {
    json_.open_object();
    member("slow_share", sensitivity.slow_share);
    member("loss_per_packet", sensitivity.loss_per_packet);
    member("gpu_slow_share", sensitivity.gpu_slow_share);
    json_.close_object();
  }

  /// Likewise an object where no flows were judged.
  void put(const std::optional<Coverage>& coverage) {
    const auto count = [&](std::uint64_t Coverage::* which) {
      return coverage ? std::optional<std::size_t>((*coverage).*which) : std::nullopt;
    };
    json_.open_object();
    member("pairs_tested", count(&Coverage::pairs_tested));
    member("pairs_possible", count(&Coverage::pairs_possible));
    member("switch_links_tested", count(&Coverage::switch_links_tested));
    member("switch_links_known", count(&Coverage::switch_links_known));
    json_.close_object();
  }

  void put(const GpuResult& gpu) {
    json_.open_object();
    member("pci", to_text(gpu.pci));
    member("tx_gbps", gpu.tx);
    member("rx_gbps", gpu.rx);
    member("latency_us", gpu.latency);
    json_.close_object();
  }

  void put(const SizeResult& size) {
    json_.open_object();
    member("message_bytes", std::size_t{size.message_bytes});
    member("gbps", size.rate);
    json_.close_object();
  }

  void put(const LinkResult& link) {
    json_.open_object();
    member("id", link.id);
    member("host", link.host);
    member("rail", link.rail);
    member("switch_port", link.switch_port);
    member("status", link.status);
    member("port_gbps", link.port_rate);
    member("tx_gbps", link.tx);
    member("rx_gbps", link.rx);
    member("latency_us", link.latency);
    member("retries_per_s", link.retries_per_s);
    member("gpus", link.gpus);
    member("loopback_gbps", link.loopback);
    member("duplex_tx_gbps", link.duplex_tx);
    member("incast_rx_gbps", link.incast_rx);
    member("incast_fairness", link.incast_fairness);
    member("by_size", link.by_size);
    member("bit_error_bound", link.bit_error_bound);
    json_.close_object();
  }

  void put(const SwitchLinkEnd& end) {
    json_.open_object();
    member("switch", if_known(end.place.switch_name));
    json_.key("port");
    end.place.port_name.empty() ? put(end.place.port) : put(end.place.port_name);
    member("address", if_known(end.address));
    json_.close_object();
  }

  void put(const PlanLabel& label) {
    json_.open_object();
    member("name", label.name);
    member("value", label.value);
    json_.close_object();
  }

  void put(const SwitchLinkResult& judged) {
    json_.open_object();
    member("id", judged.link.id);
    member("ends", std::vector{judged.link.one_end, judged.link.other_end});
    member("status", judged.status);
    member("labels", judged.link.labels);
    json_.close_object();
  }

  void put(const Finding& finding) {
    json_.open_object();
    member("code", finding.code);
    member("scope", finding.scope);
    member("class", finding.cause_class);
    member("severity", finding.severity);
    member("links", finding.links);
    member("hosts", finding.hosts);
    member("part", finding.part);
    member("direction", finding.direction);
    member("candidates", finding.candidates);
    member("ends", finding.ends);
    member("labels", finding.labels);
    member("summary", finding.summary);
    member("evidence", finding.evidence);
    member("next_step", finding.next_step);
    json_.close_object();
  }

  void put(const ModuleReading& module) {
    const auto lanes_dbm = [&](const std::vector<double>& power_mw) {
      std::vector<std::optional<double>> dbm;
      for (const double mw : power_mw) {
        const bool idle = std::ranges::count(module.idle_lanes, std::ssize(dbm) + 1) > 0;
        dbm.push_back(idle ? std::nullopt : std::optional(to_dbm(mw)));
      }
      return dbm;
    };
    json_.open_object();
    member("vendor", if_known(module.vendor));
    member("part", if_known(module.part));
    member("serial", if_known(module.serial));
    member("form", if_known(module.form));
    member("kind", module.kind);
    member("state", module.state);
    member("temperature_c", module.temperature_c);
    member("rx_dbm", lanes_dbm(module.rx_mw));
    member("tx_dbm", lanes_dbm(module.tx_mw));
    json_.close_object();
  }

  void put(const SavedPort& port) {
    const BitErrors errors = port.reading.errors.value_or(BitErrors{});
    const auto& opcode = port.reading.status_opcode;
    json_.open_object();
    member("link", port.name);
    member("status_opcode", opcode ? std::optional<std::size_t>(*opcode) : std::nullopt);
    member("recommendation", if_known(port.reading.tool_advice));
    member("link_downs", link_downs_of(port.reading));
    member("raw_ber", errors.raw_ber);
    member("effective_ber", errors.effective_ber);
    member("module", port.reading.module);
    json_.close_object();
  }

  void put(const std::shared_ptr<const RepairCheck>& check) {
    json_.open_object();
    member("link", check->earlier.link);
    member("outcome", check->outcome);
    member("reason", check->reason);
    member("earlier_code", check->earlier.code);
    member("earlier_run", check->earlier.seen);
    member("cable", check->cable);
    member("cable_serial", if_known(check->cable_serial));
    member("earlier_cable_serial", if_known(check->earlier.cable_serial));
    json_.close_object();
  }

  void put(const Gap& gap) {
    json_.open_object();
    member("what", gap.what);
    member("why", gap.why);
    json_.key("expected").boolean(gap.expected);
    json_.close_object();
  }

  std::ostream& out_;
  bool tail_latency_ = true;
  stored::JsonWriter json_{stored::JsonWriter::Spacing::readable};
};

}  // namespace

void write_result_json(std::ostream& out, const RunResult& result) {
  write_result_json(out, result, [](stored::JsonWriter&) {});
}

void write_result_json(std::ostream& out, const RunResult& result,
                       const std::function<void(stored::JsonWriter&)>& add_members) {
  ResultWriter(out).write(result, add_members);
}

}  // namespace fabric_probe
