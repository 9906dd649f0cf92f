#include <gtest/gtest.h>

#include "diagnosis/symptoms/symptoms.hpp"
#include "tests/diagnosis/record_builder.hpp"

namespace fabric_probe {
namespace {

/// The errors that the loss symptom sees in each flow, given its sender's NAKs and its receiver's gaps.
std::vector<long> losses_in(const std::vector<std::pair<std::optional<std::uint64_t>, std::uint64_t>>& flows) {
  const auto changes = [](std::string_view name, std::uint64_t count) {
    return CounterSet{{counter_named(DriverFamily::mlx5, CounterGroup::hardware, name), count}};
  };
  RecordBuilder built(2, 1);
  for (const auto& [naks, gaps] : flows) {
    built.record.flows.push_back(
        {.plan = {.sender = {0}, .receiver = {1}},
         .measured = {.packets = 1'000'000},
         .sender_counters = naks ? std::optional(changes("packet_seq_err", *naks)) : std::nullopt,
         .receiver_counters = changes("out_of_sequence", gaps)});
  }
  std::vector<long> losses;
  for (const Sample& sample : loss_symptom(Inquiry(built.record)).samples) {
    losses.push_back(std::lround(sample.harm * sample.weight));
  }
  return losses;
}

TEST(Reordering, GapsThatNoSenderIsAskedToFillAreNoLoss) {
  EXPECT_EQ(losses_in({{0, 5000}, {7, 5000}, {std::nullopt, 5000}}), (std::vector<long>{0, 7, 0}));
}

TEST(Reordering, WhereNothingIsReorderedTheReceiverStandsInForASenderWithoutCounters) {
  EXPECT_EQ(losses_in({{0, 0}, {7, 7}, {std::nullopt, 40}}), (std::vector<long>{0, 7, 40}));
}

}  // namespace
}  // namespace fabric_probe
