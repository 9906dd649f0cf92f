#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <unordered_set>

#include "reports/html/record_data.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t most_links_in_detail = 8192;

/// A node's snapshots, by Moment. Either may be null.
using StartAndEnd = std::array<const NodeSnapshot*, 2>;

std::vector<LinkIndex> links_to_detail(const RunResult& result) {
  std::unordered_set<std::string_view> named;
  for (const Finding& finding : result.findings) {
    named.insert(finding.links.begin(), finding.links.end());
  }
  const bool all_fit = result.links.size() <= most_links_in_detail;
  std::vector<LinkIndex> chosen;
  for (LinkIndex index = 0; index < result.links.size(); ++index) {
    const LinkResult& link = result.links[index];
    if (all_fit || link.status != LinkStatus::ok || link.retries_per_s > 0 || named.contains(link.id)) {
      chosen.push_back(index);
    }
  }
  std::ranges::stable_sort(chosen, std::greater{}, [&](LinkIndex index) { return result.links[index].status; });
  chosen.resize(std::min(chosen.size(), most_links_in_detail));
  return chosen;
}

class LinkDetailWriter {
 public:
  LinkDetailWriter(PageData& data, const RunRecord& record)
      : data_(data), record_(record), snapshots_(record.nodes.size()) {
    for (const TakenSnapshot& taken : record.snapshots) {
      snapshots_[taken.node].at(static_cast<std::size_t>(taken.moment)) = &taken.snapshot;
    }
  }

  void put_link(LinkIndex index, const LinkResult& figures) {
    const Link& link = record_.links[index];
    const PortInventory& port = record_.port_of(index);
    const NodeInventory& node = record_.node_of(index);
    data_.json().count(index);
    data_.text(port.guid == 0 ? "" : fmt::format("0x{:016x}", port.guid));
    put_word(port.model);
    put_word(port.firmware);
    put_word(port.driver_version);
    put_word(node.kernel);
    put_word(port.pci ? to_text(*port.pci) : "");
    put_hops(port.pcie_path, link.node);
    data_.list(node.gpus, [&](const GpuInventory& gpu) {
      if (gpu.is_served_by(link.port)) {
        data_.row([&] { put_gpu(gpu, figures, link.node); });
      }
    });
    put_counter_changes(link);
  }

  void put_words() {
    data_.list(words_, [this](const std::string& word) { data_.text(word); });
  }

 private:
  /// Peer nodes repeat their addresses, versions and counter names, so each is stored once and cited by number.
  void put_word(const std::string& word) {
    const auto [entry, is_new] = word_numbers_.try_emplace(word, words_.size());
    if (is_new) {
      words_.push_back(word);
    }
    data_.json().count(entry->second);
  }

  /// An idle device may have slowed its link at discovery, so what was seen under load comes first.
  std::optional<PcieLink> seen_state(const PcieHop& hop, NodeIndex node) const {
    if (const NodeSnapshot* const end = snapshots_[node][1]) {
      const auto sample = std::ranges::find(end->hops, hop.lower, &HopSample::lower);
      if (sample != end->hops.end() && sample->under_load) {
        return sample->under_load;
      }
    }
    return hop.current;
  }

  void put_hops(const std::vector<PcieHop>& hops, NodeIndex node) {
    data_.list(hops, [&](const PcieHop& hop) {
      const auto state = seen_state(hop, node);
      data_.row([&] {
        put_word(to_text(hop.lower));
        put_word(hop.upper ? to_text(*hop.upper) : "");
        put_word(state ? to_text(*state) : "");
      });
    });
  }

  void put_gpu(const GpuInventory& gpu, const LinkResult& figures, NodeIndex node) {
    const auto measured = std::ranges::find(figures.gpus, gpu.pci, &GpuResult::pci);
    put_word(to_text(gpu.pci));
    put_word(gpu.model);
    data_.rate(measured == figures.gpus.end() ? std::nullopt : measured->tx);
    data_.rate(measured == figures.gpus.end() ? std::nullopt : measured->rx);
    put_hops(gpu.pcie_path, node);
  }

  const PortSnapshot* port_at(const Link& link, Moment moment) const {
    const NodeSnapshot* const snapshot = snapshots_[link.node].at(static_cast<std::size_t>(moment));
    if (snapshot == nullptr) {
      return nullptr;
    }
    const auto port = std::ranges::find(snapshot->ports, link.port, &PortSnapshot::port);
    return port == snapshot->ports.end() ? nullptr : &*port;
  }

  /// A list, or the reason why there is none.
  void put_counter_changes(const Link& link) {
    const PortSnapshot* const start = port_at(link, Moment::start);
    const PortSnapshot* const end = port_at(link, Moment::end);
    if (start == nullptr || end == nullptr) {
      data_.text("they were not read at both the start and the end");
      return;
    }
    if (start->counters.empty() || end->counters.empty()) {
      data_.text((start->counters.empty() ? start : end)->no_counters_reason);
      return;
    }
    data_.list(counter_changes(start->counters, end->counters), [this](const CounterValue& change) {
      data_.row([&] {
        put_word(change.counter->name);
        change.absent ? data_.text(name_of(*change.absent)) : data_.json().count(change.count);
        data_.json().count(change.counter->kind < CounterKind::congestion ? 1 : 0);
      });
    });
  }

  PageData& data_;
  const RunRecord& record_;
  std::vector<StartAndEnd> snapshots_;
  std::vector<std::string> words_;
  std::map<std::string, std::size_t> word_numbers_;
};

}  // namespace

void put_page_details(PageData& data, const RunResult& result, const RunRecord& record) {
  LinkDetailWriter writer(data, record);
  data.key("details").list(links_to_detail(result),
                           [&](LinkIndex index) { data.row([&] { writer.put_link(index, result.links[index]); }); });
  data.key("words");
  writer.put_words();
}

}  // namespace fabric_probe
