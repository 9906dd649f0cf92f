#include "record/stored/pairs_tests.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <unordered_set>

#include "support/input.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace fabric_probe::stored {
namespace {

constexpr std::size_t most_pair_tests = 1000;
constexpr std::size_t fewest_rows_that_show_a_direction = 3;
// One endpoint's side of a split between two groups holds little more than half of the shortfall.
constexpr double least_share_explained_by_direction = 0.75;

// A name that contains another comes before it.
constexpr auto nccl_collectives =
    std::to_array<std::string_view>({"alltoallv", "alltoall", "all_reduce", "all_gather", "reduce_scatter", "sendrecv",
                                     "hypercube", "broadcast", "reduce", "scatter", "gather"});

std::string without_word_joints(std::string_view text) {
  std::string joined = to_lower(text);
  std::erase_if(joined, [](char letter) { return letter == '_' || letter == '-' || letter == ' '; });
  return joined;
}

bool has_each_pair_once(const RunRecord& record) {
  std::unordered_set<std::uint64_t> pairs;
  for (const FlowSample& flow : record.flows) {
    const auto [low, high] = std::minmax(flow.plan.sender.link, flow.plan.receiver.link);
    if (!pairs.insert(std::uint64_t{low} << 32 | high).second) {
      return false;
    }
  }
  // Rings and disjoint pairs have each pair once too, but do not come from a loop over all pairs.
  const std::size_t endpoints = record.links.size();
  return pairs.size() > endpoints && 2 * pairs.size() > endpoints * (endpoints - 1) / 2;
}

/// Whether the shortfall lies with endpoints that are slow in one column of the table and not in the other, which a
/// test with no direction cannot produce.
bool shortfall_follows_a_column(const RunRecord& record) {
  struct Side {
    std::size_t rows = 0;
    std::size_t slow_rows = 0;
  };
  std::vector<double> rates;
  for (const FlowSample& flow : record.flows) {
    rates.push_back(flow.measured.throughput ? flow.measured.throughput->rate.value : 0);
  }
  const double typical = median(rates);
  const auto is_slow = [&](std::size_t row) { return rates[row] < typical * (1 - Thresholds{}.slow_share); };
  std::vector<Side> sent(record.links.size());
  std::vector<Side> received(record.links.size());
  for (std::size_t row = 0; row < rates.size(); ++row) {
    const FlowPlan& plan = record.flows[row].plan;
    for (Side* side : {&sent[plan.sender.link], &received[plan.receiver.link]}) {
      ++side->rows;
      side->slow_rows += is_slow(row) ? 1 : 0;
    }
  }
  const auto alone_is_slow = [](const Side& side, const Side& other) {
    return side.rows >= fewest_rows_that_show_a_direction && side.slow_rows == side.rows &&
           2 * other.slow_rows < other.rows;
  };
  double shortfall = 0;
  double explained = 0;
  for (std::size_t row = 0; row < rates.size(); ++row) {
    const LinkIndex sender = record.flows[row].plan.sender.link;
    const LinkIndex receiver = record.flows[row].plan.receiver.link;
    const double squared = is_slow(row) ? (typical - rates[row]) * (typical - rates[row]) : 0;
    shortfall += squared;
    if (alone_is_slow(sent[sender], received[sender]) || alone_is_slow(received[receiver], sent[receiver])) {
      explained += squared;
    }
  }
  return explained > least_share_explained_by_direction * shortfall;
}

std::string name_of_setup(const TestSetup& setup, bool sizes_differ) {
  std::vector<std::string> parts{setup.test, sizes_differ ? setup.size : ""};
  if (!setup.gpus.empty()) {
    parts.push_back(setup.gpus + (setup.gpus == "1" ? " GPU per node" : " GPUs per node"));
  }
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

void TestSetup::add_size(std::string_view bytes) {
  std::string text(bytes);
  if (auto count = parse_unsigned(bytes)) {
    constexpr std::array units{"B", "KiB", "MiB", "GiB"};
    std::size_t unit = 0;
    for (; unit + 1 < units.size() && *count > 0 && *count % 1024 == 0; ++unit) {
      *count /= 1024;
    }
    text = fmt::format("{} {}", *count, units.at(unit));
  }
  if (!text.empty() && text != size) {
    size += (size.empty() ? "" : " to ") + text;
  }
}

std::string collective_named_in(std::string_view text) {
  const std::string joined = without_word_joints(text);
  for (const std::string_view collective : nccl_collectives) {
    if (joined.find(without_word_joints(collective)) != std::string::npos) {
      return std::string(collective) + "_perf";
    }
  }
  return "";
}

bool names_a_collective(std::string_view test) {
  return !collective_named_in(test).empty();
}

FlowFailure unanswered(std::string detail) {
  return {.stage = FlowStage::tiny_write, .cause = FailureCause::no_answer, .detail = std::move(detail)};
}

std::size_t PairTestsBuilder::test_of(const TestSetup& setup) {
  const auto [found, is_new] =
      tests_by_setup_.try_emplace({to_lower(setup.test), setup.gpus, to_lower(setup.size)}, tests_.size());
  if (is_new) {
    if (tests_.size() == most_pair_tests) {
      throw InputError(source_, fmt::format("more than the limit of {} tests, sizes and GPU counts", most_pair_tests));
    }
    tests_.push_back({.setup = setup});
  }
  return found->second;
}

FlowSample PairTestsBuilder::flow_between(std::size_t test, std::string_view source, std::string_view destination) {
  const auto enrol = [&](std::string_view name) {
    const auto [found, is_new] = endpoints_by_name_.try_emplace(to_lower(name), endpoints_.size());
    if (is_new) {
      endpoints_.emplace_back(name);
    }
    tests_[test].has_endpoint.resize(endpoints_.size());
    tests_[test].has_endpoint[found->second] = true;
    return found->second;
  };
  return {.plan = {.sender = {.link = enrol(source)}, .receiver = {.link = enrol(destination)}}};
}

void PairTestsBuilder::add(std::size_t test, FlowSample flow, Directedness directedness) {
  flow.plan.undirected = directedness == Directedness::undirected;
  tests_[test].direction_is_unstated = tests_[test].direction_is_unstated && directedness == Directedness::unstated;
  tests_[test].flows.push_back(std::move(flow));
}

RunRecord PairTestsBuilder::record_of(Test& test) const {
  std::vector<LinkIndex> members;
  for (LinkIndex endpoint = 0; endpoint < test.has_endpoint.size(); ++endpoint) {
    if (test.has_endpoint[endpoint]) {
      members.push_back(endpoint);
    }
  }
  std::ranges::sort(members, [&](LinkIndex a, LinkIndex b) { return natural_less(endpoints_[a], endpoints_[b]); });
  RunRecord record{.header = {.source = Source::imported}, .flows = std::move(test.flows), .end = RunEnd{}};
  std::vector<LinkIndex> links(test.has_endpoint.size());
  for (const LinkIndex endpoint : members) {
    links[endpoint] = static_cast<LinkIndex>(record.nodes.size());
    record.nodes.push_back({.host = endpoints_[endpoint], .ports = {PortInventory{.state = PortState::active}}});
    record.links.push_back({.node = links[endpoint]});
  }
  for (FlowSample& flow : record.flows) {
    flow.plan.sender.link = links[flow.plan.sender.link];
    flow.plan.receiver.link = links[flow.plan.receiver.link];
  }
  if (test.direction_is_unstated && has_each_pair_once(record) && !shortfall_follows_a_column(record)) {
    for (FlowSample& flow : record.flows) {
      flow.plan.undirected = true;
    }
  }
  return record;
}

PairResults PairTestsBuilder::finish() && {
  const bool sizes_differ =
      std::ranges::any_of(tests_, [&](const Test& test) { return test.setup.size != tests_.front().setup.size; });
  PairResults results;
  for (Test& test : tests_) {
    std::string name = name_of_setup(test.setup, sizes_differ);
    if (name.empty() && tests_.size() > 1) {
      name = "unnamed test";
    }
    if (test.flows.empty()) {
      results.not_covered.push_back({name, "it has no result between two endpoints"});
    } else {
      results.tests.push_back({std::move(name), record_of(test)});
    }
  }
  std::ranges::stable_sort(results.tests, natural_less, &PairTest::name);
  return results;
}

}  // namespace fabric_probe::stored
