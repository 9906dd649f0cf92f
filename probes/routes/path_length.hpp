#pragma once

#include <optional>
#include <string>
#include <vector>

#include "probes/routes/trace_wire.hpp"

namespace fabric_probe {

/// How many routers lie between a port and one peer, learnt from packets to a closed port.
class PathLength {
 public:
  static constexpr int most_routers = 7;

  /// The hop limits to try next, all at once. None where there is no more to learn, or it has been tried enough.
  std::vector<int> next_hop_limits();
  void note(int hop_limit, const TraceAnswer& answer);
  /// Allows another try at what an earlier request left open.
  void resume();

  /// The highest hop limit at which a packet is known to expire before the peer. Silence proves nothing.
  int safe_hop_limit() const;
  /// With the silent ones. Absent where nothing answered at all.
  std::optional<int> routers() const;
  /// An address of the farthest router that answered.
  const std::string& farthest_address() const { return farthest_address_; }
  int tries() const { return tries_; }

 private:
  bool is_known() const;

  int expires_at_ = 0;                    // the highest hop limit seen to expire
  std::optional<int> arrives_at_;         // the lowest seen to reach the peer
  std::optional<int> routers_on_return_;  // as the hop limit of the peer's answer suggests
  std::string farthest_address_;
  int tries_ = 0;
  int tries_allowed_ = 4;
};

}  // namespace fabric_probe
