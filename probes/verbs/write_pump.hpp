#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "probes/verbs/connection.hpp"
#include "probes/verbs/pace.hpp"

namespace fabric_probe {

/// The hot loop's two halves: keeps RDMA writes in flight on the data QPs, and counts what completes. Neither
/// allocates. Messages walk round the buffer, each landing at the offset that it came from.
class WritePump {
 public:
  WritePump(std::span<ibv_qp* const> queue_pairs, const WriteTarget& target, std::uint32_t mtu_bytes);
  WritePump(const WritePump&) = delete;
  WritePump& operator=(const WritePump&) = delete;

  /// May change with writes in flight.
  void set_pace(const Pace& pace);
  const Pace& pace() const { return pace_; }

  void top_up();
  /// Throws FlowError at the first bad completion.
  void reap(std::span<const ibv_wc> completions);

  bool drained() const { return completed_bytes_ == posted_bytes_; }
  std::uint64_t completed_bytes() const { return completed_bytes_; }
  std::uint64_t completed_packets() const { return completed_packets_; }
  /// The start of the buffer that the posted writes cover without a gap.
  std::uint64_t covered_bytes() const { return covered_bytes_; }

 private:
  struct Lane {
    ibv_qp* queue_pair = nullptr;
    std::uint32_t messages_in_flight = 0;
    std::uint64_t bytes_in_flight = 0;
  };

  bool has_room(const Lane& lane) const;
  void post(std::size_t lane_index);

  std::vector<Lane> lanes_;
  WriteTarget target_;
  std::uint32_t mtu_bytes_;
  Pace pace_;
  std::array<ibv_sge, longest_chain> sources_{};
  std::array<ibv_send_wr, longest_chain> requests_{};
  std::uint64_t next_offset_ = 0;
  std::uint64_t covered_bytes_ = 0;
  std::uint64_t posted_bytes_ = 0;
  std::uint64_t completed_bytes_ = 0;
  std::uint64_t completed_packets_ = 0;
};

}  // namespace fabric_probe
