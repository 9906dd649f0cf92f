#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "probes/verbs/verbs.hpp"
#include "record/inventory.hpp"

namespace fabric_probe {

/// What a sender's adapter does about packets that never arrive.
enum class DeadPath { exhausts_retries, stays_silent };

/// One cable of a bond.
struct DoubleMember {
  Gbps tx_rate{0.1};
  Gbps rx_rate{0.1};
  std::uint64_t packets_sent = 0;
  std::uint64_t packets_received = 0;
};

/// What an adapter makes of ECE. mlx5 answers a query even where its firmware has none.
enum class EceSupport { none, query_only, full };

/// One port of the double, and what is wrong with it.
struct DoublePort {
  std::string device;
  int number = 1;
  LinkLayer layer = LinkLayer::infiniband;
  bool up = true;
  int mtu_bytes = 4096;
  Gbps rate{0.1};  // completions come no faster
  std::uint16_t lid = 0;
  std::uint16_t floating_lid = 0;  // how another subnet addresses it
  bool requires_global_route = false;
  std::map<int, Gid> gids;
  std::vector<std::uint16_t> pkeys{0xffff};
  bool dmabuf = true;
  bool peermem = false;
  bool data_direct = false;
  EceSupport ece = EceSupport::none;
  std::uint32_t ece_vendor = 0x15b3;
  std::uint32_t ece_options = 0;  // all that it can do
  std::vector<DoubleMember>
      bond_members;  // their rates replace `rate`; a QP's flow label picks one, unless it is pinned
  bool pins_to_members = true;
  bool has_ethernet_statistics = true;  // of a bond's members

  std::optional<std::uint64_t> carries_bytes;         // the path dies after this many, in or out
  bool goes_down_then = false;                        // and the port with it
  DeadPath dead_path = DeadPath::exhausts_retries;    // when it is the sender
  std::optional<std::uint32_t> largest_packet_bytes;  // that the path to it carries
  std::optional<std::uint64_t> delivers_signals;      // later writes with immediate data never reach it
  int address_timeouts = 0;                           // of its next moves to RTR
  int free_queue_pairs = 1000;
  bool corrupts_received_data = false;
  bool discards_received_data = false;  // after acknowledging it
  bool gpu_access_faults = false;       // as with ACS in the way
  bool refuses_remote_writes = false;

  // What it has seen.
  bool opened = false;
  std::uint64_t packets_sent = 0;
  std::uint64_t registrations = 0;
  std::uint64_t data_direct_registrations = 0;
  std::vector<ibv_qp_attr> ready_queue_pairs;  // the attributes of each QP that reached RTS
  std::vector<std::uint32_t> ece_in_use;       // by each of them
};

struct DoubleHost {
  std::vector<DoublePort> ports;
  std::optional<std::uint64_t> memlock_limit_bytes;
};

/// Hosts on one fabric, behind a strict stand-in for libibverbs. It refuses what the library and the kernel refuse,
/// and moves real bytes. What would crash or hang a real program is listed in `violations`. Thread-safe.
class VerbsDouble {
 public:
  VerbsDouble();
  ~VerbsDouble();

  /// Hosts are numbered from 0.
  std::shared_ptr<Verbs> add_host(DoubleHost host);

  DoublePort port(std::size_t host, std::size_t port) const;
  /// The same for one host, from a thread that may outlive the double.
  std::function<DoublePort(std::size_t port)> port_reader(std::size_t host) const;
  /// A port that goes down or comes up announces it.
  void change_port(std::size_t host, std::size_t port, const std::function<void(DoublePort&)>& change);

  std::vector<std::string> violations() const;
  std::size_t live_queue_pairs() const;
  std::size_t live_objects() const;

  struct State;

 private:
  std::shared_ptr<State> state_;
};

}  // namespace fabric_probe
