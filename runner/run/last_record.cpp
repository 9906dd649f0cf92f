#include "runner/run/last_record.hpp"

namespace fabric_probe {
namespace {

template <typename Item>
void copy_new_items(const std::vector<Item>& from, std::vector<Item>& to) {
  for (std::size_t at = to.size(); at < from.size(); ++at) {
    to.push_back(from[at]);
  }
}

}  // namespace

void LastRecord::note_end_of_start_up() {
  const std::lock_guard lock(mutex_);
  since_start_up_.emplace();
}

void LastRecord::catch_up(const RunRecord& record) {
  const std::lock_guard lock(mutex_);
  copy_new_items(record.nodes, record_.nodes);
  copy_new_items(record.links, record_.links);
  copy_new_items(record.switch_links, record_.switch_links);
  copy_new_items(record.routes, record_.routes);
  copy_new_items(record.snapshots, record_.snapshots);
  copy_new_items(record.switch_sweeps, record_.switch_sweeps);
  copy_new_items(record.flows, record_.flows);
  copy_new_items(record.special_flows, record_.special_flows);
  copy_new_items(record.lost_nodes, record_.lost_nodes);
  record_.end = record.end;
}

RunRecord LastRecord::ended(Ending ending) const {
  const std::lock_guard lock(mutex_);
  RunRecord record = record_;
  if (!record.end) {
    record.end = RunEnd{ending, since_start_up_ ? since_start_up_->elapsed() : Seconds(0)};
  }
  return record;
}

}  // namespace fabric_probe
