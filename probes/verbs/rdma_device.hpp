#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "probes/verbs/flow_error.hpp"
#include "probes/verbs/verbs.hpp"
#include "record/inventory.hpp"

namespace fabric_probe {

/// What the adapter has announced since `forget_events`.
struct DeviceEvents {
  bool port_went_down = false;
  std::string first_fatal;  // empty where there was none
};

/// One open port with its protection domain. Thread-safe; failures are FlowErrors.
class RdmaDevice {
 public:
  RdmaDevice(Verbs& verbs, const PortInventory& port);

  Verbs& verbs() const { return verbs_; }
  ibv_context* context() const { return context_.get(); }
  ibv_pd* domain() const { return domain_.get(); }
  std::uint8_t port_number() const { return port_number_; }
  const ibv_device_attr& limits() const { return limits_; }

  ibv_port_attr query_port() const;
  /// Absent where the entry is empty or beyond the table.
  std::optional<Gid> gid(int index) const;
  /// 0 where unknown.
  std::uint16_t pkey(int index) const;

  /// Reads and acknowledges what is waiting, without blocking.
  DeviceEvents collect_events();
  void forget_events();

  /// The failure of a call that creates a queue. ENOMEM is the locked-memory limit only if that is in fact used up.
  FlowError queue_error(std::string_view call, int error, std::string_view counts) const;

 private:
  bool memlock_used_up() const;

  Verbs& verbs_;
  std::uint8_t port_number_;
  Owned<ibv_context> context_;
  Owned<ibv_pd> domain_;
  ibv_device_attr limits_{};
  std::mutex events_mutex_;
  DeviceEvents events_;
};

/// Whether the port passes data. It still does in the "active defer" state.
inline bool is_up(const ibv_port_attr& port) {
  return port.state == IBV_PORT_ACTIVE || port.state == IBV_PORT_ACTIVE_DEFER;
}

inline int mtu_bytes_of(ibv_mtu mtu) {
  return 128 << mtu;
}

}  // namespace fabric_probe
