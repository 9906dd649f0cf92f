#include "runner/schedule/sweep_turns.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "runner/schedule/pairings.hpp"

namespace fabric_probe {
namespace {

/// Under three minutes, for which a bad pair of ports is found too.
constexpr std::uint64_t most_turns_taken_whole = 128;

/// Which links of one rail have been sent to from which of its leaves.
class RailCrossings {
 public:
  RailCrossings(const Layout& layout, const std::vector<LinkIndex>& links)
      : count_(static_cast<std::uint32_t>(links.size())) {
    std::map<std::pair<bool, std::uint32_t>, std::size_t> leaves;
    for (const LinkIndex link : links) {
      const std::pair key(layout.leaf[link].has_value(),
                          layout.leaf[link].value_or(layout.position[link] / usual_leaf_size));
      leaf_at_.push_back(leaves.try_emplace(key, leaves.size()).first->second);
    }
    crossed_.resize(leaves.size() * count_);
  }

  std::size_t count_new(std::uint64_t turn) const {
    std::size_t found = 0;
    for (const auto& [first, second] : all_pairs_pairing(count_, turn)) {
      found += leaf_at_[first] == leaf_at_[second]
                   ? 0
                   : (crossed_[slot(first, second)] ? 0 : 1) + (crossed_[slot(second, first)] ? 0 : 1);
    }
    return found;
  }

  void take(std::uint64_t turn) {
    for (const auto& [first, second] : all_pairs_pairing(count_, turn)) {
      crossed_[slot(first, second)] = crossed_[slot(second, first)] = true;
    }
  }

 private:
  std::size_t slot(std::uint32_t sender, std::uint32_t receiver) const { return leaf_at_[sender] * count_ + receiver; }

  std::uint32_t count_;
  std::vector<std::size_t> leaf_at_;  // by place on the rail
  std::vector<bool> crossed_;
};

}  // namespace

std::vector<std::uint64_t> turns_to_sweep(const Layout& layout, std::uint64_t night, std::uint64_t most) {
  std::uint64_t all = 0;
  std::size_t links = 0;
  for (const std::vector<LinkIndex>& rail : layout.rails) {
    all = std::max<std::uint64_t>(all, all_pairs_turns(static_cast<std::uint32_t>(rail.size())));
    links += rail.size();
  }
  std::vector<std::uint64_t> turns;
  if (all <= most_turns_taken_whole) {
    turns.resize(std::min(all, most));
    std::iota(turns.begin(), turns.end(), night * turns.size());
    return turns;
  }
  std::vector<RailCrossings> rails;
  for (const std::vector<LinkIndex>& rail : layout.rails) {
    rails.emplace_back(layout, rail);
  }
  // Where the time does not hold them all, the next night goes on from where this one stops.
  const std::uint64_t first = night * (most * usual_leaf_size / 2 + 1);
  // The turns that add the most go first.
  for (const std::size_t least_new : {links * 7 / 8, links / 2, links / 8, std::size_t{1}}) {
    for (std::uint64_t turn = first; turn < first + all && turns.size() < most; ++turn) {
      std::size_t found = 0;
      for (const RailCrossings& rail : rails) {
        found += rail.count_new(turn);
      }
      if (found >= least_new) {
        turns.push_back(turn);
        std::ranges::for_each(rails, [&](RailCrossings& rail) { rail.take(turn); });
      }
    }
  }
  return turns;
}

}  // namespace fabric_probe
