#pragma once

#include <vector>

#include "diagnosis/model/separation.hpp"

namespace fabric_probe {

/// Chooses the flows that tell most about what is still open.
class RetestPlanner {
 public:
  RetestPlanner(const Evidence& evidence, const Situation& situation, const Separator& separator);

  /// At least `count` more flows across the cause, and those that it needs to be placed and rid of its rivals.
  void test(const Cause& cause, std::size_t count, const Separation& separation);
  /// One flow between this end and a good partner. False where there is none.
  bool test_end(EndIndex end, FlowRole role, const std::function<bool(LinkIndex)>& prefer = {});
  /// The same flow again, on the same route.
  void repeat(SampleIndex index);

  /// Of the flows that are added from now on.
  void set_length(RetestLength length) { length_ = length; }

  std::size_t retests_at(EndIndex end) const;
  std::vector<Retest> take() { return std::move(retests_); }

 private:
  void add(EndIndex end, FlowRole role, EndIndex partner);
  std::size_t times_tested(EndIndex end, LinkIndex partner) const;
  void repeat_support(const Cause& cause, std::size_t count, bool on_new_routes);
  void test_ends(const Cause& cause, std::size_t count);
  void test_hop(const Cause& cause, std::size_t count, bool needs_control);
  void add_on_route(RouteIndex index);
  bool separate(const Cause& cause, const Part& rival);

  const Evidence& evidence_;
  const PartGraph& graph_;
  const Situation& situation_;
  const Separator& separator_;
  RetestLength length_ = RetestLength::brief;
  std::vector<Retest> retests_;
  std::vector<std::vector<LinkIndex>> booked_with_;  // by link: its partners in `retests_`
};

}  // namespace fabric_probe
