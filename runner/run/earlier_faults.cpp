#include "runner/run/earlier_faults.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "diagnosis/diagnose.hpp"
#include "diagnosis/repair.hpp"
#include "record/journal.hpp"
#include "runner/console.hpp"
#include "runner/run/run_folder.hpp"
#include "runner/run/saved_runs.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t most_earlier_runs_judged = 8;
constexpr std::size_t result_head_bytes = mebibyte;

struct FaultSearch {
  std::set<std::string> wanted;
  std::vector<std::shared_ptr<const EarlierFault>> found;

  void take_from(const RunRecord& record) {
    const RunResult result = diagnose(record);
    std::erase_if(wanted, [&](const std::string& link) {
      auto fault = fault_to_check(record, result, link);
      if (fault) {
        found.push_back(std::make_shared<const EarlierFault>(std::move(*fault)));
      }
      return fault.has_value();
    });
  }
};

/// Spares reading a hundred journals: result.json opens with its source and its findings, worst first.
bool result_blames_any(const std::filesystem::path& file, Source source, const std::set<std::string>& links) {
  std::string head(result_head_bytes, '\0');
  std::ifstream stream(file, std::ios::binary);
  head.resize(stream.read(head.data(), std::ssize(head)).gcount());
  head.resize(std::min({head.size(), head.find(R"("severity": "note")"), head.find(R"("not_covered":)")}));
  const auto holds = [&](const std::string& text) { return head.find(text) != std::string::npos; };
  return holds(fmt::format(R"("source": "{}")", name_of(source))) &&
         std::ranges::any_of(links, [&](const std::string& link) { return holds('"' + link + '"'); });
}

void search_saved_runs(FaultSearch& search, Source source) {
  const auto runs = default_runs_folder();
  if (!runs) {
    return;
  }
  std::size_t judged = 0;
  for (const std::filesystem::path& folder : runs_newest_first(*runs)) {
    if (search.wanted.empty() || judged == most_earlier_runs_judged) {
      return;
    }
    if (result_blames_any(folder / result_name, source, search.wanted)) {
      ++judged;
      try {
        search.take_from(read_journal(folder / journal_name));
      } catch (const InputError& error) {
        print_warning(fmt::format("an earlier run cannot be compared with: {}", error.what()));
      }
    }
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
  search.take_from(record);
  for (const std::string& link : search.wanted) {
    print_warning(fmt::format("no finding in {} names {}, so there is no repair to check", run, link));
  }
}

}  // namespace

std::vector<std::shared_ptr<const EarlierFault>> find_earlier_faults(const RunHeader& header,
                                                                     const std::optional<std::string>& since) {
  FaultSearch search{.wanted = {header.settings.only_links.begin(), header.settings.only_links.end()}};
  if (since) {
    search_named_run(search, header.source, *since);
  } else if (!search.wanted.empty()) {
    search_saved_runs(search, header.source);
  }
  return std::move(search.found);
}

}  // namespace fabric_probe
