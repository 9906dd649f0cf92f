#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

namespace fabric_probe {

/// The verbs seam: libibverbs' control calls, each returning what its man page says. Posting and polling need no
/// entry here: they already go through the function table in `ibv_context`, which a double fills in.
class Verbs {
 public:
  virtual ~Verbs() = default;

  /// The locked-memory limit that the kernel will really apply; absent where there is none.
  virtual std::optional<std::uint64_t> memlock_limit_bytes() = 0;

  // Null with errno set on failure.
  virtual ibv_context* open_device(const std::string& name) = 0;
  virtual ibv_pd* alloc_pd(ibv_context* context) = 0;
  virtual ibv_mr* register_memory(ibv_pd* domain, void* start, std::size_t bytes, unsigned access) = 0;
  /// The whole dma-buf from its start, addressed from `iova`.
  virtual ibv_mr* register_dmabuf(ibv_pd* domain, std::size_t bytes, std::uint64_t iova, int fd, unsigned access) = 0;
  /// The same, through a ConnectX-8's second PCI function.
  virtual ibv_mr* register_data_direct(ibv_pd* domain, std::size_t bytes, std::uint64_t iova, int fd,
                                       unsigned access) = 0;
  virtual ibv_comp_channel* create_comp_channel(ibv_context* context) = 0;
  virtual ibv_cq* create_cq(ibv_context* context, int entries, ibv_comp_channel* channel) = 0;
  virtual ibv_qp* create_qp(ibv_pd* domain, ibv_qp_init_attr& attributes) = 0;

  // 0, or an errno value.
  virtual int query_device(ibv_context* context, ibv_device_attr& attributes) = 0;
  virtual int query_port(ibv_context* context, std::uint8_t port, ibv_port_attr& attributes) = 0;
  virtual int modify_qp(ibv_qp* queue_pair, ibv_qp_attr& attributes, int mask) = 0;
  /// These three give EOPNOTSUPP where the library, the driver or the firmware lacks the feature.
  virtual int query_ece(ibv_qp* queue_pair, ibv_ece& ece) = 0;
  virtual int set_ece(ibv_qp* queue_pair, ibv_ece& ece) = 0;
  /// Makes a QP that is ready to send use this member of an mlx5 bond, counted from 1.
  virtual int modify_qp_lag_port(ibv_qp* queue_pair, std::uint8_t member) = 0;

  // 0, or -1.
  virtual int query_gid(ibv_context* context, std::uint8_t port, int index, ibv_gid& gid) = 0;
  virtual int query_pkey(ibv_context* context, std::uint8_t port, int index, __be16& pkey) = 0;
  /// These two block unless their descriptor is readable. Each event must be acknowledged.
  virtual int get_cq_event(ibv_comp_channel* channel) = 0;
  virtual int get_async_event(ibv_context* context, ibv_async_event& event) = 0;

  virtual void ack_cq_event(ibv_cq* queue) = 0;
  virtual void ack_async_event(ibv_async_event& event) = 0;

  virtual void release(ibv_context* context) = 0;
  virtual void release(ibv_pd* domain) = 0;
  virtual void release(ibv_mr* region) = 0;
  virtual void release(ibv_comp_channel* channel) = 0;
  virtual void release(ibv_cq* queue) = 0;
  virtual void release(ibv_qp* queue_pair) = 0;
};

/// The real library.
std::shared_ptr<Verbs> system_verbs();

struct VerbsReleaser {
  Verbs* verbs = nullptr;

  template <typename Object>
  void operator()(Object* object) const {
    verbs->release(object);
  }
};

template <typename Object>
using Owned = std::unique_ptr<Object, VerbsReleaser>;

template <typename Object>
Owned<Object> own(Verbs& verbs, Object* object) {
  return Owned<Object>(object, VerbsReleaser{&verbs});
}

}  // namespace fabric_probe
