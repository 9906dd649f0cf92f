#pragma once

#include <optional>
#include <span>
#include <vector>

#include "diagnosis/rates/rate_table.hpp"

namespace fabric_probe {

enum class SlowOutcome { confirmed, unconfirmed, only_under_load };

/// Sides that fall short of what is expected of them, for one cause.
struct Shortfall {
  LinkGroup place;
  std::vector<Side> sides;
  SlowOutcome outcome = SlowOutcome::unconfirmed;
  Gbps rate;
  Gbps expected;
  std::optional<Gbps> rate_alone;  // of a group's sample
  std::vector<FlowIndex> flows;    // the evidence

  double deficit() const { return 1 - rate / expected; }
  Direction direction() const;
  Severity severity() const;
};

/// Finds the slow sides of a table: first in the groups that the caller proposes, widest first, then one by one.
/// Asks for the retests that each verdict still needs.
class SlowSearch {
 public:
  /// The table's `expected` must be set, and afterwards change only through this class.
  SlowSearch(Inquiry& inquiry, RateTable& table);

  /// Takes the ends as one cause if none of them does well in one direction or both. Their expected rate is then
  /// lowered to what they reach, so that a worse link among them still shows.
  void try_group(const LinkGroup& place, std::span<const EndIndex> ends);

  /// The same for like ends, where `yardstick` is what they should reach and the table expects what most do reach.
  void try_yardstick(const LinkGroup& place, std::span<const EndIndex> ends, Gbps yardstick, double least_deficit);

  void judge_each_side();

  /// With all rails loaded, as a share of what is expected; absent where no sample says.
  std::optional<double> loaded_share(Side side) const;
  /// What the side's group reaches under load over what it reaches alone.
  double load_factor(Side side) const { return load_factor_[side]; }
  /// The least shortfall of one flow that is not noise.
  double flow_tolerance(LinkIndex sender) const;

  const std::vector<Shortfall>& shortfalls() const { return shortfalls_; }

 private:
  std::optional<std::vector<Side>> sides_that_fall_short(std::span<const EndIndex> ends) const;
  /// False where the retests show that the group is not one cause.
  bool confirm_group(Shortfall& group, double least_deficit);
  void judge_side(Side side);
  void add_shortfall(Shortfall found);
  bool retest(Side side, std::size_t count, bool among_the_slow = false);
  bool is_low(Side side, const Level& level) const;

  Inquiry& inquiry_;
  RateTable& table_;
  std::vector<std::optional<Level>> loaded_;  // by side
  std::vector<double> load_factor_;
  std::vector<Shortfall> shortfalls_;
};

}  // namespace fabric_probe
