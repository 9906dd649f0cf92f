// Accuracy of diagnosis on seeded, labelled, simulated scenarios. Exits 1 where a target is missed.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/program_options.hpp>
#include <iostream>
#include <optional>
#include <stdexcept>

#include "tests/bench/accuracy_sections.hpp"

namespace fabric_probe::bench {
namespace {

using Names = std::vector<std::string_view>;

Names kinds_of(const Section& section) {
  return section.kinds != nullptr ? section.kinds() : Names{};
}

void require_known(std::string_view flag, const std::vector<std::string>& given, const Names& known) {
  for (const std::string& name : given) {
    if (std::ranges::count(known, name) == 0) {
      throw std::invalid_argument(fmt::format("{} {} is unknown; use {}", flag, name, fmt::join(known, " ")));
    }
  }
}

/// Absent after printing the help.
std::optional<Campaign> read_campaign(int argc, char** argv) {
  namespace po = boost::program_options;
  Campaign campaign;
  Names section_names;
  Names kinds;
  for (const Section& section : sections()) {
    section_names.push_back(section.name);
    std::ranges::copy(kinds_of(section), std::back_inserter(kinds));
  }
  const std::string section_help = fmt::format("only these: {}", fmt::join(section_names, " "));
  const std::string kind_help = fmt::format("only these: {}", fmt::join(kinds, " "));
  po::options_description options("Usage: bench_accuracy [options]", 110);
  auto add = options.add_options();
  add("help", "show this");
  add("seeds", po::value(&campaign.seeds)->default_value(campaign.seeds),
      "publication, or dev while changing diagnosis");
  add("first", po::value(&campaign.first)->default_value(campaign.first), "first seed within that set");
  add("count", po::value(&campaign.count)->default_value(campaign.count), "scenarios of each kind");
  add("link-runs", po::value(&campaign.link_runs)->default_value(campaign.link_runs), "healthy links to probe");
  add("section", po::value(&campaign.sections)->multitoken(), section_help.c_str());
  add("kind", po::value(&campaign.kinds)->multitoken(), kind_help.c_str());
  add("misses", po::bool_switch(&campaign.show_misses), "print each miss: its scenario on one line, then its findings");
  po::variables_map given;
  po::store(po::command_line_parser(argc, argv).options(options).positional({}).run(), given);
  po::notify(given);
  if (given.contains("help")) {
    std::cout << options;
    return std::nullopt;
  }
  if (campaign.seeds != "dev" && campaign.seeds != "publication") {
    throw std::invalid_argument("--seeds must be dev or publication");
  }
  if (campaign.count == 0 || campaign.count > 100'000 || campaign.link_runs == 0 || campaign.link_runs > 100'000'000) {
    throw std::invalid_argument("--count must be 1 to 100000, and --link-runs 1 to 100000000");
  }
  require_known("--section", campaign.sections, section_names);
  require_known("--kind", campaign.kinds, kinds);
  return campaign;
}

/// Naming a kind selects its section.
bool selects(const Campaign& campaign, const Section& section) {
  const Names kinds = kinds_of(section);
  const bool has_a_kind = std::ranges::find_first_of(kinds, campaign.kinds) != kinds.end();
  const bool named = std::ranges::count(campaign.sections, section.name) > 0;
  return campaign.kinds.empty() ? named || campaign.sections.empty() : has_a_kind || (named && kinds.empty());
}

bool run_campaign(const Campaign& campaign) {
  fmt::print(
      "SIMULATED fabrics; {} seeds from {}\n"
      "6-79 nodes, 2-8 rails, 0.1-0.8% noise. Healthy parts lastingly fall short by up to {:g}% a link and {:g}% a "
      "GPU,\n"
      "with background loss, congestion ticks and stray bursts. A third have no map; a third of jobs are "
      "scattered.\n\n",
      campaign.seeds, campaign.first, 100 * widest_link_spread, 100 * widest_gpu_spread);
  bool met = true;
  for (const Section& section : sections()) {
    met &= !selects(campaign, section) || section.run(campaign);
  }
  return met;
}

}  // namespace
}  // namespace fabric_probe::bench

int main(int argc, char** argv) {
  try {
    const auto campaign = fabric_probe::bench::read_campaign(argc, argv);
    return !campaign || fabric_probe::bench::run_campaign(*campaign) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << "bench_accuracy: " << error.what() << '\n';
    return 64;
  }
}
