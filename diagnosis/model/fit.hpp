#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "diagnosis/model/cause.hpp"
#include "diagnosis/model/evidence.hpp"

namespace fabric_probe {

/// The surprise that a sample still holds, given the causes already chosen.
using Unexplained = std::function<double(SampleIndex)>;

/// Says how well one part explains the samples, and at what price.
class Fitter {
 public:
  /// `stray_share` is the share of ends that are harmed outside any harmed group: the more there are, the less it means
  /// that a few of them share a switch.
  Fitter(const Evidence& evidence, double stray_share);

  /// The best cause in which the part harms every flow of its ends, if it can.
  std::optional<Cause> fit_all_flows(const Part& part, const Unexplained& unexplained) const;
  /// The best cause in which it harms some of the flows that cross it.
  std::optional<Cause> fit_some_flows(const Part& part, const Unexplained& unexplained) const;

  /// Each sample that crosses the part, once.
  std::vector<SampleIndex> samples_across(const Part& part, Direction direction) const;

 private:
  struct Member {
    EndIndex end = 0;
    EndState state;
    bool harmed = false;
  };

  std::vector<Direction> directions_of(const Part& part) const;
  std::vector<Member> members_of(const Part& part, Direction direction, Load load) const;
  std::optional<Cause> fit_ends(const Part& part, Direction direction, Load load, const Unexplained& unexplained) const;
  std::optional<double> price_as_group(const Part& part, std::span<const Member> members, bool is_uneven) const;
  double burst_nats(const Sample& seen, double harm) const;
  double most_harm_explained_at(EndIndex end, const Cause& cause) const;
  double most_harm_explained(std::span<const double> harms, bool of_gpus) const;
  std::optional<Cause> fit_routes(const Part& part, Direction direction, const Unexplained& unexplained) const;
  std::optional<Cause> fit_hop(const Part& part, const Unexplained& unexplained) const;
  bool stands_out_from_its_alternatives(const Cause& cause) const;
  void add_untraced_flows(Cause& cause, const Unexplained& unexplained) const;
  /// False the second time that it is asked about a sample since `++visit_`.
  bool is_first_visit(SampleIndex index) const;

  const Evidence& evidence_;
  const PartGraph& graph_;
  double stray_end_nats_;
  mutable std::vector<std::uint32_t> visited_;
  mutable std::uint32_t visit_ = 0;
};

/// What naming a part costs, in nats: the less often such a part fails, the more.
double price_of(PartKind kind);

/// Traces that the data does not follow put a bad route on some hop by chance, but seldom this many on the same one.
inline constexpr std::size_t fewest_routes_for_a_hop = 3;

/// A group is a candidate where this many of its judged ends are harmed.
constexpr bool is_most(std::size_t harmed, std::size_t judged) {
  return harmed >= 2 && harmed * 4 >= judged * 3;
}

}  // namespace fabric_probe
