#include <endian.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "tests/doubles/gpu_bus.hpp"
#include "tests/doubles/verbs_objects.hpp"
#include "tests/doubles/verbs_transitions.hpp"

namespace fabric_probe::verbs_double {
namespace {

constexpr std::uint64_t double_page_bytes = 4096;
constexpr int most_queue_entries = 32768;

std::nullptr_t refuse(int error) {
  errno = error;
  return nullptr;
}

std::uint64_t locked_by(const ibv_qp_cap& capacity) {
  return double_page_bytes + std::uint64_t{64} * capacity.max_send_wr;
}

class HostVerbs final : public Verbs {
 public:
  HostVerbs(std::shared_ptr<VerbsDouble::State> state, Host& host) : state_(std::move(state)), host_(host) {}

  std::optional<std::uint64_t> memlock_limit_bytes() override { return host_.spec.memlock_limit_bytes; }

  ibv_context* open_device(const std::string& name) override {
    const std::scoped_lock lock(state_->mutex);
    if (std::ranges::find(host_.spec.ports, name, &DoublePort::device) == host_.spec.ports.end()) {
      return refuse(ENODEV);
    }
    auto* context = make<Context>();
    context->state = state_.get();
    context->host = &host_;
    context->device_name = name;
    context->async_fd = eventfd(0, EFD_SEMAPHORE | EFD_NONBLOCK | EFD_CLOEXEC);
    context->first_port().opened = true;
    install_data_path(context->ops);
    state_->contexts.push_back(context);
    return context;
  }

  ibv_pd* alloc_pd(ibv_context* context) override {
    const std::scoped_lock lock(state_->mutex);
    return make_in<Domain>(context);
  }

  ibv_mr* register_memory(ibv_pd* domain, void* start, std::size_t bytes, unsigned access) override {
    const std::scoped_lock lock(state_->mutex);
    const auto address = reinterpret_cast<std::uintptr_t>(start);
    if (std::byte* in_gpu = cuda_double::bus_view(address, bytes)) {
      return device_of(domain).peermem ? add_region(domain, address, in_gpu, bytes, access, 0) : refuse(EFAULT);
    }
    const std::uint64_t pages = (address + bytes - 1) / double_page_bytes - address / double_page_bytes + 1;
    if (const int error = lock_memory(pages * double_page_bytes); error != 0) {
      return refuse(error);
    }
    return add_region(domain, address, static_cast<std::byte*>(start), bytes, access, pages * double_page_bytes);
  }

  ibv_mr* register_dmabuf(ibv_pd* domain, std::size_t bytes, std::uint64_t iova, int fd, unsigned access) override {
    const std::scoped_lock lock(state_->mutex);
    return device_of(domain).dmabuf ? add_dmabuf(domain, bytes, iova, fd, access, false) : refuse(EOPNOTSUPP);
  }

  ibv_mr* register_data_direct(ibv_pd* domain, std::size_t bytes, std::uint64_t iova, int fd,
                               unsigned access) override {
    const std::scoped_lock lock(state_->mutex);
    ++device_of(domain).data_direct_registrations;
    return device_of(domain).data_direct ? add_dmabuf(domain, bytes, iova, fd, access, true) : refuse(ENODEV);
  }

  ibv_comp_channel* create_comp_channel(ibv_context* context) override {
    const std::scoped_lock lock(state_->mutex);
    auto* channel = make_in<Channel>(context);
    channel->fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    return channel;
  }

  ibv_cq* create_cq(ibv_context* context, int entries, ibv_comp_channel* channel) override {
    const std::scoped_lock lock(state_->mutex);
    if (const int error = entries < 1 || entries > most_queue_entries ? EINVAL : lock_memory(double_page_bytes)) {
      return refuse(error);
    }
    auto* queue = make_in<Queue>(context);
    queue->cqe = entries;
    queue->channel = channel;
    if (channel != nullptr) {
      static_cast<Channel*>(channel)->queue = queue;
    }
    return queue;
  }

  ibv_qp* create_qp(ibv_pd* domain, ibv_qp_init_attr& wanted) override {
    const std::scoped_lock lock(state_->mutex);
    if (wanted.qp_type != IBV_QPT_RC || wanted.send_cq == nullptr || wanted.recv_cq == nullptr ||
        wanted.cap.max_send_wr > most_queue_entries || wanted.cap.max_inline_data > 64) {
      return refuse(EINVAL);
    }
    if (const int error = device_of(domain).free_queue_pairs == 0 ? ENOMEM : lock_memory(locked_by(wanted.cap))) {
      return refuse(error);
    }
    --device_of(domain).free_queue_pairs;
    auto* queue_pair = make_in<QueuePair>(domain->context);
    queue_pair->pd = domain;
    queue_pair->send_cq = wanted.send_cq;
    queue_pair->recv_cq = wanted.recv_cq;
    queue_pair->capacity = wanted.cap;
    queue_pair->ece_reported = device_of(domain).ece_options;
    queue_pair->qp_num = state_->next_number++;
    count_users(*queue_pair, 1);
    return state_->queue_pairs[queue_pair->qp_num] = queue_pair;
  }

  int query_device(ibv_context* /*context*/, ibv_device_attr& attributes) override {
    attributes = {.max_qp = 131072, .max_qp_wr = most_queue_entries, .max_cq = 65536, .max_cqe = most_queue_entries};
    return 0;
  }

  int query_port(ibv_context* context, std::uint8_t number, ibv_port_attr& attributes) override {
    const std::scoped_lock lock(state_->mutex);
    const DoublePort* port = static_cast<Context*>(context)->port(number);
    if (port == nullptr) {
      return EINVAL;
    }
    attributes = {.state = port->up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
                  .active_mtu = static_cast<ibv_mtu>(std::countr_zero(static_cast<unsigned>(port->mtu_bytes) / 128)),
                  .lid = port->lid};
    attributes.link_layer = port->layer == LinkLayer::ethernet ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND;
    attributes.flags = port->requires_global_route ? IBV_QPF_GRH_REQUIRED : 0;
    return 0;
  }

  int modify_qp(ibv_qp* queue_pair, ibv_qp_attr& attributes, int mask) override {
    const std::scoped_lock lock(state_->mutex);
    return move_queue_pair(static_cast<QueuePair&>(*queue_pair), attributes, mask);
  }

  int query_ece(ibv_qp* handle, ibv_ece& ece) override {
    const std::scoped_lock lock(state_->mutex);
    const DoublePort& device = device_of(handle->pd);
    if (device.ece == EceSupport::none) {
      return EOPNOTSUPP;
    }
    ece = {.vendor_id = device.ece_vendor, .options = static_cast<QueuePair*>(handle)->ece_reported};
    return 0;
  }

  int set_ece(ibv_qp* handle, ibv_ece& ece) override {
    const std::scoped_lock lock(state_->mutex);
    const DoublePort& device = device_of(handle->pd);
    if (device.ece != EceSupport::none && (ece.comp_mask != 0 || ece.vendor_id != device.ece_vendor)) {
      return EINVAL;
    }
    if (device.ece != EceSupport::full) {
      return EOPNOTSUPP;
    }
    expect(handle->state == IBV_QPS_INIT, "ECE options were set on a QP that was not about to move to RTR");
    auto& queue_pair = static_cast<QueuePair&>(*handle);
    queue_pair.ece_wanted = ece.options;
    queue_pair.ece_reported = 0;
    return 0;
  }

  int modify_qp_lag_port(ibv_qp* handle, std::uint8_t member) override {
    const std::scoped_lock lock(state_->mutex);
    const DoublePort& device = device_of(handle->pd);
    if (device.bond_members.empty() || !device.pins_to_members || handle->state != IBV_QPS_RTS) {
      return EOPNOTSUPP;
    }
    if (member < 1 || member > device.bond_members.size()) {
      return EINVAL;
    }
    static_cast<QueuePair*>(handle)->pinned_member = member - 1;
    return 0;
  }

  int query_gid(ibv_context* context, std::uint8_t number, int index, ibv_gid& gid) override {
    const std::scoped_lock lock(state_->mutex);
    const DoublePort* port = static_cast<Context*>(context)->port(number);
    if (port == nullptr || index < 0 || index > 254) {
      return -1;
    }
    std::ranges::copy(port->gids.contains(index) ? port->gids.at(index) : Gid{}, gid.raw);
    return 0;
  }

  int query_pkey(ibv_context* context, std::uint8_t number, int index, __be16& pkey) override {
    const std::scoped_lock lock(state_->mutex);
    const DoublePort* port = static_cast<Context*>(context)->port(number);
    if (port == nullptr || static_cast<std::size_t>(index) >= port->pkeys.size()) {
      return -1;
    }
    pkey = htobe16(port->pkeys[index]);
    return 0;
  }

  int get_cq_event(ibv_comp_channel* channel) override {
    const std::scoped_lock lock(state_->mutex);
    if (!take_token(channel->fd, "ibv_get_cq_event would have blocked")) {
      return -1;
    }
    Queue& queue = *static_cast<Channel*>(channel)->queue;
    queue.armed = false;
    queue.event_due.reset();
    ++queue.unacknowledged_events;
    return 0;
  }

  int get_async_event(ibv_context* context, ibv_async_event& event) override {
    const std::scoped_lock lock(state_->mutex);
    if (!take_token(context->async_fd, "ibv_get_async_event would have blocked")) {
      return -1;
    }
    auto& events = static_cast<Context*>(context)->events;
    event = events.front();
    events.pop_front();
    ++state_->unacknowledged_async_events;
    return 0;
  }

  void ack_cq_event(ibv_cq* queue) override {
    const std::scoped_lock lock(state_->mutex);
    --static_cast<Queue*>(queue)->unacknowledged_events;
  }

  void ack_async_event(ibv_async_event& /*event*/) override {
    const std::scoped_lock lock(state_->mutex);
    --state_->unacknowledged_async_events;
  }

  void release(ibv_context* handle) override {
    const std::scoped_lock lock(state_->mutex);
    const std::unique_ptr<Context> context(static_cast<Context*>(handle));
    expect(context->children == 0, "a device was closed while in use");
    close(context->async_fd);
    std::erase(state_->contexts, context.get());
    --state_->live_objects;
  }

  void release(ibv_pd* handle) override {
    const std::scoped_lock lock(state_->mutex);
    expect(take<Domain>(handle)->children == 0, "a PD was freed while in use");
  }

  void release(ibv_mr* handle) override {
    const std::scoped_lock lock(state_->mutex);
    const auto region = take<Region>(handle);
    expect(!region->in_gpu || cuda_double::bus_view(region->iova, region->length) != nullptr,
           "GPU memory was freed while registered");
    --static_cast<Domain*>(region->pd)->children;
    host_.locked_bytes -= region->locked_bytes;
    state_->regions.erase(region->lkey);
    state_->regions.erase(region->rkey);
  }

  void release(ibv_comp_channel* handle) override {
    const std::scoped_lock lock(state_->mutex);
    close(handle->fd);
    expect(take<Channel>(handle)->queue == nullptr, "a channel was destroyed before its CQ");
  }

  void release(ibv_cq* handle) override {
    const std::scoped_lock lock(state_->mutex);
    const auto queue = take<Queue>(handle);
    expect(queue->users == 0, "a CQ was destroyed before its QPs");
    expect(queue->unacknowledged_events == 0, "destroying a CQ would have waited for ever");
    if (queue->channel != nullptr) {
      static_cast<Channel*>(queue->channel)->queue = nullptr;
    }
    host_.locked_bytes -= double_page_bytes;
  }

  void release(ibv_qp* handle) override {
    const std::scoped_lock lock(state_->mutex);
    const auto queue_pair = take<QueuePair>(handle);
    count_users(*queue_pair, -1);
    ++device_of(queue_pair->pd).free_queue_pairs;
    host_.locked_bytes -= locked_by(queue_pair->capacity);
    state_->queue_pairs.erase(queue_pair->qp_num);
  }

 private:
  static DoublePort& device_of(ibv_pd* domain) { return static_cast<Context*>(domain->context)->first_port(); }

  static void count_users(const QueuePair& queue_pair, int change) {
    static_cast<Domain*>(queue_pair.pd)->children += change;
    static_cast<Queue*>(queue_pair.send_cq)->users += change;
    static_cast<Queue*>(queue_pair.recv_cq)->users += change;
  }

  template <typename Object>
  Object* make() {
    ++state_->live_objects;
    return new Object{};
  }

  template <typename Object>
  Object* make_in(ibv_context* context) {
    auto* object = make<Object>();
    object->context = context;
    ++static_cast<Context*>(context)->children;
    return object;
  }

  template <typename Object, typename Handle>
  std::unique_ptr<Object> take(Handle* handle) {
    --state_->live_objects;
    --static_cast<Context*>(handle->context)->children;
    return std::unique_ptr<Object>(static_cast<Object*>(handle));
  }

  bool expect(bool holds, const char* violation) {
    if (!holds) {
      state_->violations.emplace_back(violation);
    }
    return holds;
  }

  bool take_token(int fd, const char* violation) {
    std::uint64_t token = 0;
    return expect(read(fd, &token, sizeof token) > 0, violation);
  }

  int lock_memory(std::uint64_t bytes) {
    if (const auto limit = host_.spec.memlock_limit_bytes; limit && host_.locked_bytes + bytes > *limit) {
      return *limit == 0 ? EPERM : ENOMEM;
    }
    host_.locked_bytes += bytes;
    return 0;
  }

  ibv_mr* add_dmabuf(ibv_pd* domain, std::size_t bytes, std::uint64_t iova, int fd, unsigned access, bool pcie) {
    const auto range = cuda_double::exported_range(fd);
    if (!range) {
      return refuse(EBADF);
    }
    if (iova % double_page_bytes != 0 || bytes > range->bytes || range->pcie_mapping != pcie) {
      return refuse(EINVAL);
    }
    return add_region(domain, iova, cuda_double::bus_view(range->address, bytes), bytes, access, 0);
  }

  ibv_mr* add_region(ibv_pd* domain, std::uint64_t iova, std::byte* bytes, std::size_t length, unsigned access,
                     std::uint64_t locked_bytes) {
    if ((access & IBV_ACCESS_REMOTE_WRITE) != 0 && (access & IBV_ACCESS_LOCAL_WRITE) == 0) {
      host_.locked_bytes -= locked_bytes;
      return refuse(EINVAL);
    }
    auto* region = make_in<Region>(domain->context);
    region->pd = domain;
    region->length = length;
    region->lkey = state_->next_number++;
    region->rkey = state_->next_number++;
    region->iova = iova;
    region->bytes = bytes;
    region->access = access;
    region->locked_bytes = locked_bytes;
    region->in_gpu = locked_bytes == 0;
    ++static_cast<Domain*>(domain)->children;
    ++device_of(domain).registrations;
    state_->regions[region->lkey] = region;
    return state_->regions[region->rkey] = region;
  }

  std::shared_ptr<VerbsDouble::State> state_;
  Host& host_;
};

}  // namespace

std::shared_ptr<Verbs> make_host_verbs(std::shared_ptr<VerbsDouble::State> state, Host& host) {
  return std::make_shared<HostVerbs>(std::move(state), host);
}

}  // namespace fabric_probe::verbs_double
