#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "record/link_evidence.hpp"
#include "reports/ticket/ticket.hpp"

namespace fabric_probe {

/// Some flows between host memories, summed up.
struct FlowTally {
  std::vector<double> rates_gbps;
  std::size_t flows = 0;
  std::size_t failed = 0;
  std::size_t congested = 0;
  std::optional<std::uint64_t> retries;  // absent where no flow's counters were read
};

/// A link that the ticket's link exchanged traffic with.
struct TicketPartner {
  LinkIndex link = 0;
  FlowTally sent_to;
  FlowTally received_from;
  FlowTally with_others;  // with third links that no finding concerns: the proof that it is good
  bool proved_good = false;
};

/// What the run holds on one link. Pointers are null where it holds nothing.
struct TicketCase {
  TicketCase(const RunRecord& run, const RunResult& judged, const TicketRequest& asked);

  const RunRecord& record;
  const RunResult& result;
  const TicketRequest& request;
  const NodeInventory& node;
  const PortInventory& port;
  const LinkResult& row;
  const PortSnapshot* before;
  const PortSnapshot* after;
  const PortDossier* dossier;
  const ModuleReading* module;
  std::vector<const Finding*> findings;  // against it
  std::vector<TicketPartner> partners;

  /// The latest of the port's readings of this kind.
  template <typename Reading>
  const Reading* latest(std::shared_ptr<const Reading> PortSnapshot::* kind) const {
    if (after != nullptr && after->*kind) {
      return (after->*kind).get();
    }
    return before != nullptr ? (before->*kind).get() : nullptr;
  }

  std::optional<SwitchPort> switch_port() const;
};

std::optional<double> median_if_any(std::vector<double> values);

/// What the ticket lacks, and why.
std::vector<Uncollected> ticket_gaps(const TicketCase& ticket);

}  // namespace fabric_probe
