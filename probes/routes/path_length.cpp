#include "probes/routes/path_length.hpp"

#include <algorithm>

namespace fabric_probe {
namespace {

constexpr int ample_hop_limit = 32;
constexpr int most_length_tries = 7;

/// Systems start their packets at one of three hop limits.
std::optional<int> routers_crossed_by(const TraceAnswer& answer) {
  for (const int initial : {64, 128, 255}) {
    if (const int crossed = initial - answer.hop_limit_left; crossed >= 0 && crossed <= PathLength::most_routers) {
      return crossed;
    }
  }
  return std::nullopt;
}

}  // namespace

bool PathLength::is_known() const {
  return (arrives_at_ && *arrives_at_ <= expires_at_ + 1) || (tries_ > 1 && routers_on_return_ == expires_at_);
}

std::vector<int> PathLength::next_hop_limits() {
  if (is_known() || tries_ >= tries_allowed_) {
    return {};
  }
  ++tries_;
  if (tries_ == 1) {
    return {ample_hop_limit};  // costs no router an answer
  }
  // The way back is most likely as long as the way there, which one router's answer can prove.
  const bool has_guess = tries_ == 2 && routers_on_return_;
  const int lowest = std::max(expires_at_ + 1, has_guess ? *routers_on_return_ : 1);
  const int highest =
      has_guess ? *routers_on_return_ + 1 : std::min(most_routers + 1, arrives_at_.value_or(ample_hop_limit) - 1);
  std::vector<int> limits;
  for (int limit = lowest; limit <= highest; ++limit) {
    limits.push_back(limit);
  }
  return limits;
}

void PathLength::note(int hop_limit, const TraceAnswer& answer) {
  if (answer.from_peer) {
    arrives_at_ = std::min(hop_limit, arrives_at_.value_or(hop_limit));
    routers_on_return_ = routers_crossed_by(answer);
  } else if (hop_limit > expires_at_ && hop_limit <= most_routers) {  // beyond that, it went round a loop
    expires_at_ = hop_limit;
    farthest_address_ = answer.router.address;
  }
}

void PathLength::resume() {
  tries_allowed_ = std::clamp(tries_ + 1, tries_allowed_, most_length_tries);
}

int PathLength::safe_hop_limit() const {
  return std::min(expires_at_, arrives_at_.value_or(ample_hop_limit) - 1);
}

std::optional<int> PathLength::routers() const {
  if (arrives_at_ && *arrives_at_ <= expires_at_ + 1) {
    return *arrives_at_ - 1;
  }
  if (routers_on_return_ && *routers_on_return_ >= expires_at_) {
    return std::min(*routers_on_return_, *arrives_at_ - 1);
  }
  if (arrives_at_ && *arrives_at_ <= most_routers + 1) {
    return *arrives_at_ - 1;
  }
  // A route up a tree and down again has an odd number of routers, so an even number lacks its last.
  return expires_at_ > 0 ? std::optional{expires_at_ | 1} : std::nullopt;
}

}  // namespace fabric_probe
