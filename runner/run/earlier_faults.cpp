#include "runner/run/earlier_faults.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "diagnosis/diagnose.hpp"
#include "diagnosis/history/summarise.hpp"
#include "diagnosis/repair.hpp"
#include "record/journal.hpp"
#include "runner/console.hpp"
#include "runner/run/run_folder.hpp"
#include "runner/run/saved_runs.hpp"
#include "runner/run/stored_runs.hpp"

namespace fabric_probe {
namespace {

struct FaultSearch {
  std::set<std::string> wanted;
  std::map<std::string, EarlierFault> found;

  /// A later run replaces an earlier one.
  void take_from(const RunSummary& run) {
    if (std::ranges::all_of(run.result.findings, [](const Finding& seen) { return seen.severity == Severity::note; })) {
      return;
    }
    const SummaryView view(run);
    for (const std::string& link : wanted) {
      if (auto fault = fault_to_check(view, link)) {
        found.insert_or_assign(link, std::move(*fault));
      }
    }
  }
};

/// The latest run may have been too small to confirm the fault, or to tell the link from its partner.
void prefer_placed_fault(const FaultBook& book, EarlierFault& fault) {
  for (const OpenFault& open : book.open()) {
    for (const FaultWitness& witness : open.witnesses) {
      if (witness.fault.link == fault.link && open.clearance == Clearance::each_witness &&
          (fault.scope == Scope::path || fault.severity != Severity::fault)) {
        std::vector<NeighbourPort> neighbours = std::move(fault.neighbours);
        fault = witness.fault;
        fault.neighbours = std::move(neighbours);
      }
    }
  }
}

/// The fleet's state knows more than one run: what else is wrong with the host, and all that showed the fault.
void add_open_faults(const FaultBook& book, EarlierFault& fault) {
  for (const OpenFault& open : book.open()) {
    const bool is_this_one =
        open.fault.finding.code == FindingCode::missing_device && fault.code == open.fault.finding.code;
    if (!is_this_one) {
      note_other_fault(open.fault.finding, fault);
    }
    for (const FaultWitness& witness : open.witnesses) {
      if (witness.fault.link == fault.link && open.clearance == Clearance::each_witness) {
        fault.readings |= witness.fault.readings;
        fault.gpus_tested = std::max(fault.gpus_tested, witness.fault.gpus_tested);
      }
    }
  }
}

void search_saved_runs(FaultSearch& search, Source source, const std::optional<std::filesystem::path>& site,
                       bool only_for_open_faults) {
  std::vector<std::filesystem::path> folders;
  for (const auto& folder : {default_runs_folder(), site}) {
    if (std::error_code unreachable; folder && is_directory(*folder, unreachable)) {
      folders.push_back(*folder);
    }
  }
  try {
    RunShelf shelf(folders, Skipping::silently);
    RunLedger ledger;
    for (const StoredRun& run : shelf.runs()) {
      const auto summary = !run.is_a_run() || run.heading.source == source ? shelf.enter(run, ledger) : std::nullopt;
      if (summary && !only_for_open_faults) {
        search.take_from(*summary);
      }
    }
    for (auto& [link, fault] : search.found) {
      if (!only_for_open_faults) {
        prefer_placed_fault(ledger.faults(), fault);
        fault.other_faults.clear();  // some may have been cleared since that run
      }
      add_open_faults(ledger.faults(), fault);
    }
  } catch (const InputError& error) {
    print_warning(fmt::format("earlier runs cannot be compared with: {}", error.what()));
  }
}

void search_named_run(FaultSearch& search, Source source, const std::string& run) {
  if (search.wanted.empty()) {
    throw InputError("--since", "needs --link, the link that was repaired");
  }
  const RunRecord record = read_journal(journal_of(run));
  if (record.header.source != source) {
    throw InputError("--since", fmt::format("{} is {}, and cannot be compared with a {} run", run,
                                            name_of(record.header.source), name_of(source)));
  }
  search.take_from(summarise(record, diagnose(record)));
  for (const std::string& link : search.wanted) {
    if (!search.found.contains(link)) {
      print_warning(fmt::format("no finding in {} names {}, so there is no repair to check", run, link));
    }
  }
}

}  // namespace

std::vector<std::shared_ptr<const EarlierFault>> find_earlier_faults(const RunHeader& header,
                                                                     const std::optional<std::string>& since,
                                                                     const std::optional<std::filesystem::path>& site) {
  FaultSearch search{.wanted = {header.settings.only_links.begin(), header.settings.only_links.end()}};
  if (since) {
    search_named_run(search, header.source, *since);
  }
  if (since ? site && !search.found.empty() : !search.wanted.empty()) {
    search_saved_runs(search, header.source, site, since.has_value());
  }
  std::vector<std::shared_ptr<const EarlierFault>> faults;
  for (auto& [link, fault] : search.found) {
    faults.push_back(std::make_shared<const EarlierFault>(std::move(fault)));
  }
  return faults;
}

}  // namespace fabric_probe
