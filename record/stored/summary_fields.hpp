#pragma once

#include "record/run_summary.hpp"
#include "record/stored/fields.hpp"

// The stored members of a run's summary, under the rules of fields.hpp.

namespace fabric_probe::stored {

void describe(auto& field, Of<RunHeading>) {
  field("source", &RunHeading::source, required);
  field("started", &RunHeading::started, required);
  field("settings", &RunHeading::settings);
  field("command", &RunHeading::command);
  field("journal_bytes", &RunHeading::journal_bytes);
  field("has_fault", &RunHeading::has_fault);
  field("forgotten", &RunHeading::forgotten);
}

void describe(auto& field, Of<Finding>) {
  field("code", &Finding::code, required);
  field("scope", &Finding::scope, required);
  field("class", &Finding::cause_class);
  field("severity", &Finding::severity, required);
  field("links", &Finding::links);
  field("hosts", &Finding::hosts);
  field("part", &Finding::part);
  field("direction", &Finding::direction);
  field("candidates", &Finding::candidates);
  field("ends", &Finding::ends);
  field("labels", &Finding::labels);
  field("summary", &Finding::summary);
  field("evidence", &Finding::evidence);
  field("next_step", &Finding::next_step);
}

void describe(auto& field, Of<Gap>) {
  field("what", &Gap::what);
  field("why", &Gap::why);
  field("expected", &Gap::expected);
}

void describe(auto& field, Of<Sensitivity>) {
  field("slow_share", &Sensitivity::slow_share);
  field("loss_per_packet", &Sensitivity::loss_per_packet);
  field("gpu_slow_share", &Sensitivity::gpu_slow_share);
}

void describe(auto& field, Of<Coverage>) {
  field("pairs_tested", &Coverage::pairs_tested);
  field("pairs_possible", &Coverage::pairs_possible);
  field("switch_links_tested", &Coverage::switch_links_tested);
  field("switch_links_known", &Coverage::switch_links_known);
}

void describe(auto& field, Of<RunResult>) {
  field("verdict", &RunResult::verdict, required);
  field("elapsed_s", &RunResult::elapsed);
  field("findings", &RunResult::findings);
  field("not_covered", &RunResult::not_covered);
  field("sensitivity", &RunResult::sensitivity);
  field("coverage", &RunResult::coverage);
  field("loaded_share", &RunResult::loaded_share);
}

void describe(auto& field, Of<RunSummary>) {
  field("thresholds", &RunSummary::thresholds);
  field("completed", &RunSummary::completed);
  field("result", &RunSummary::result, required);
  field("tested_all_pairs", &RunSummary::tested_all_pairs);
}

// The next four are stored by column, which parses several times faster. The first column sets the number of rows.

void describe(auto& field, Of<NodeSummary>) {
  field("host", &NodeSummary::host);
  field("tested", &NodeSummary::tested);
  field("device_count", &NodeSummary::device_count);
  field("kernel", &NodeSummary::kernel);
  field("gpu_driver_version", &NodeSummary::gpu_driver_version);
}

void describe(auto& field, Of<LinkSummary>) {
  field("id", &LinkSummary::id);
  field("guid", &LinkSummary::guid);
  field("node", &LinkSummary::node);
  field("rail", &LinkSummary::rail);
  field("switch", &LinkSummary::switch_name);
  field("status", &LinkSummary::status);
  field("readings", &LinkSummary::readings);
  field("bad_signal", &LinkSummary::bad_signal);
  field("gpus_tested", &LinkSummary::gpus_tested);
  field("port_gbps", &LinkSummary::port_rate);
  field("tx_gbps", &LinkSummary::tx);
  field("rx_gbps", &LinkSummary::rx);
  field("gpu_tx_gbps", &LinkSummary::gpu_tx);
  field("gpu_rx_gbps", &LinkSummary::gpu_rx);
  field("retries_per_s", &LinkSummary::retries_per_s);
  field("dimmest_lane_mw", &LinkSummary::dimmest_lane_mw);
  field("firmware", &LinkSummary::firmware);
  field("driver_version", &LinkSummary::driver_version);
  field("cable_serial", &LinkSummary::cable_serial);
}

void describe(auto& field, Of<SwitchLinkSummary>) {
  field("id", &SwitchLinkSummary::id);
  field("status", &SwitchLinkSummary::status);
}

void describe(auto& field, Of<TestedPair>) {
  field("one", &TestedPair::one);
  field("other", &TestedPair::other);
}

void describe(auto& field, Of<GpuResult>) {
  field("pci", &GpuResult::pci, required);
  field("tx_gbps", &GpuResult::tx);
  field("rx_gbps", &GpuResult::rx);
  field("latency", &GpuResult::latency);
}

void describe(auto& field, Of<SizeResult>) {
  field("message_bytes", &SizeResult::message_bytes);
  field("gbps", &SizeResult::rate);
}

void describe(auto& field, Of<LinkResult>) {
  field("switch_port", &LinkResult::switch_port);
  field("latency", &LinkResult::latency);
  field("gpus", &LinkResult::gpus);
  field("loopback_gbps", &LinkResult::loopback);
  field("duplex_tx_gbps", &LinkResult::duplex_tx);
  field("by_size", &LinkResult::by_size);
  field("bit_error_bound", &LinkResult::bit_error_bound);
}

void describe(auto& field, Of<SwitchLinkResult>) {
  field("link", &SwitchLinkResult::link, required);
}

void describe(auto& field, Of<RunDetails>) {
  field("links", &RunDetails::links);
  field("switch_links", &RunDetails::switch_links);
}

}  // namespace fabric_probe::stored
