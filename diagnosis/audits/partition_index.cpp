// The probe measures through any partition that two ports share. NCCL takes the key at one index, whatever is there.

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "diagnosis/audits/each_audit.hpp"
#include "diagnosis/audits/folding.hpp"
#include "diagnosis/phrases.hpp"
#include "record/addressing.hpp"

namespace fabric_probe {
namespace {

enum class Membership { none, limited, full };

Membership membership_in(int partition, std::uint16_t pkey) {
  if ((pkey & pkey_partition_bits) != partition) {
    return Membership::none;
  }
  return (pkey & pkey_full_member) != 0 ? Membership::full : Membership::limited;
}

/// 0 where the job's entry is empty.
std::uint16_t job_pkey(const RunRecord& record, LinkIndex link) {
  const std::vector<PkeyEntry>& table = record.port_of(link).pkeys;
  const auto entry = std::ranges::find(table, job_pkey_index(record.node_of(link).nccl_settings), &PkeyEntry::index);
  return entry == table.end() ? 0 : entry->pkey;
}

struct JobPartition {
  int partition = 0;
  bool works_on_most = false;  // at the job's index, with full membership
};

/// The partition that the job uses on most ports of the rail, or else the one that most are full members of.
std::optional<JobPartition> partition_of_rail(const RunRecord& record, std::span<const LinkIndex> rail) {
  struct Tally {
    std::size_t at_job_index = 0;
    std::size_t anywhere = 0;
  };
  std::map<int, Tally> full_members;
  for (const LinkIndex link : rail) {
    const std::uint16_t used = job_pkey(record, link);
    for (const PkeyEntry& entry : record.port_of(link).pkeys) {
      if ((entry.pkey & pkey_full_member) != 0) {
        Tally& tally = full_members[entry.pkey & pkey_partition_bits];
        ++tally.anywhere;
        tally.at_job_index += entry.pkey == used ? 1 : 0;
      }
    }
  }
  const auto is_half = [&](std::size_t ports) { return 2 * ports >= rail.size(); };
  const auto best = std::ranges::max_element(full_members, {}, [&](const auto& entry) {
    return std::tuple(is_half(entry.second.at_job_index), entry.second.anywhere, entry.second.at_job_index);
  });
  if (best == full_members.end() || !is_half(best->second.anywhere)) {
    return std::nullopt;
  }
  return JobPartition{best->first, is_half(best->second.at_job_index)};
}

struct WrongIndex {
  Severity severity = Severity::suspect;
  int index = 0;
  std::uint16_t pkey = 0;
  int better_index = 0;
  std::uint16_t better_pkey = 0;
  bool reaches_most = false;  // as a limited member among full ones

  friend auto operator<=>(const WrongIndex&, const WrongIndex&) = default;
};

std::optional<WrongIndex> judge_pkey_index(const RunRecord& record, LinkIndex link, const JobPartition& job) {
  const std::uint16_t used = job_pkey(record, link);
  const Membership own = membership_in(job.partition, used);
  const PkeyEntry& best = *std::ranges::max_element(
      record.port_of(link).pkeys, {}, [&](const PkeyEntry& entry) { return membership_in(job.partition, entry.pkey); });
  if (membership_in(job.partition, best.pkey) <= own) {
    return std::nullopt;
  }
  // Where it works on few hosts, the job may well set NCCL_IB_PKEY in a script that the probe does not see.
  const Severity severity = record.nodes.size() == 1                       ? Severity::note
                            : job.works_on_most && own == Membership::none ? Severity::fault
                                                                           : Severity::suspect;
  return WrongIndex{severity,  job_pkey_index(record.node_of(link).nccl_settings), used, best.index,
                    best.pkey, job.works_on_most && own == Membership::limited};
}

Finding wrong_index_finding(const AuditView& view, const WrongIndex& wrong, std::span<const LinkIndex> links) {
  const std::string held = wrong.pkey == 0 ? "is empty" : fmt::format("holds {:#06x}", wrong.pkey);
  return {
      .code = FindingCode::pkey_mismatch,
      .cause_class = CauseClass::config,
      .severity = wrong.severity,
      .summary = fmt::format("NCCL would use partition key index {}, which {}, while {:#06x} is at index {}",
                             wrong.index, held, wrong.better_pkey, wrong.better_index),
      .evidence = {"Ports: " + name_links(view.record, links),
                   wrong.reaches_most
                       ? "that key gives limited membership: it reaches the full members, and no host like this one"
                       : "with that key they cannot reach the other ports of their rail",
                   "the probe measures through a key that works, so its figures do not show this"},
      .next_step = fmt::format("No cable is at fault. Set NCCL_IB_PKEY={} there, for the job and the probe, or have "
                               "the subnet manager put the partition at index {}.",
                               wrong.better_index, wrong.index)};
}

}  // namespace

void audit_partition_index(const AuditView& view, Audit& audit) {
  const RunRecord& record = view.record;
  std::map<int, std::vector<LinkIndex>> rails;
  for (const LinkIndex link : view.up_links) {
    if (const PortInventory& port = record.port_of(link);
        port.link_layer == LinkLayer::infiniband && !port.pkeys.empty()) {
      rails[record.links[link].rail].push_back(link);
    }
  }
  std::map<WrongIndex, std::vector<LinkIndex>> mistakes;
  for (const auto& [number, rail] : rails) {
    const auto job = partition_of_rail(record, rail);
    for (const LinkIndex link : rail) {
      if (const auto wrong = job ? judge_pkey_index(record, link, *job) : std::nullopt) {
        mistakes[*wrong].push_back(link);
      }
    }
  }
  for (auto& [wrong, links] : mistakes) {
    std::ranges::sort(links);
    std::vector<NodeIndex> nodes;
    for (const LinkIndex link : links) {
      note_node(nodes, record.links[link].node);
    }
    audit.blames.push_back(blame_nodes(view, nodes, wrong_index_finding(view, wrong, links)));
  }
}

}  // namespace fabric_probe
