#pragma once

#include <compare>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "record/pairs_csv.hpp"

namespace fabric_probe::stored {

/// What must be the same for two pairs' rates to be compared. Each part is empty where the input does not say.
struct TestSetup {
  std::string test;
  std::string gpus;
  std::string size;  // "64 KiB", or "32 MiB to 16 GiB" after a second `add_size`

  void add_size(std::string_view bytes);

  friend auto operator<=>(const TestSetup&, const TestSetup&) = default;
};

/// Whether a rate belongs to one direction. A table with only "src" and "dst" leaves that unstated.
enum class Directedness { directed, undirected, unstated };

/// "alltoall_perf", "AllReduce": a test in which every host both sends and receives.
bool names_a_collective(std::string_view test);
/// The collective that a longer text mentions, as nccl-tests names its program; else empty.
std::string collective_named_in(std::string_view text);

FlowFailure unanswered(std::string detail);

/// Sorts pairwise results into one imported run for each setup.
class PairTestsBuilder {
 public:
  explicit PairTestsBuilder(std::string_view source) : source_(source) {}

  /// Throws InputError past the limit on tests.
  std::size_t test_of(const TestSetup& setup);
  /// Enrols both ends in the test. Host names ignore letter case, and the first spelling is kept.
  FlowSample flow_between(std::size_t test, std::string_view source, std::string_view destination);
  void add(std::size_t test, FlowSample flow, Directedness directedness);

  PairResults finish() &&;

 private:
  struct Test {
    TestSetup setup;
    std::vector<bool> has_endpoint;
    std::vector<FlowSample> flows;  // their links index `endpoints_`
    bool direction_is_unstated = true;
  };

  RunRecord record_of(Test& test) const;

  std::string source_;
  std::vector<std::string> endpoints_;
  std::unordered_map<std::string, LinkIndex> endpoints_by_name_;  // in lower case
  std::map<TestSetup, std::size_t> tests_by_setup_;
  std::vector<Test> tests_;
};

}  // namespace fabric_probe::stored
