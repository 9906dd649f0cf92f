#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runner/mpi/mailbox.hpp"

// In a large job the first rank sends each group of nodes their requests in one bundle, and one node of the group
// passes them on and bundles the replies.

namespace fabric_probe {

/// A request or reply of one rank.
struct Parcel {
  Rank rank = 0;
  std::string body;
};

std::string pack_bundle(std::span<const Parcel> parcels);
/// Leaves out a parcel that is cut short.
std::vector<Parcel> unpack_bundle(std::string_view bytes);

/// What a relay owes the first rank for the latest bundle.
class Relay {
 public:
  explicit Relay(Mailbox& mailbox) : mailbox_(mailbox) {}

  /// Passes on all requests but the first, which is this rank's own and is returned.
  std::optional<Parcel> pass_on(const Letter& bundle);
  /// Ignored unless it is awaited.
  void collect(std::uint64_t serial, Parcel reply);
  /// Once all have answered, or the first to answer has waited long enough for the rest.
  void send_what_is_due();

  Rank own_rank() const { return own_rank_; }

 private:
  Mailbox& mailbox_;
  Rank own_rank_ = 0;
  std::uint64_t serial_ = 0;
  std::set<Rank> awaited_;
  std::vector<Parcel> replies_;
  Stopwatch oldest_reply_;
};

}  // namespace fabric_probe
