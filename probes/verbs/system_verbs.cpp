#include <dlfcn.h>
#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <mutex>
#include <span>

#include "probes/verbs/flow_error.hpp"
#include "probes/verbs/verbs.hpp"

namespace fabric_probe {
namespace {

bool in_initial_user_namespace() {
  std::ifstream map("/proc/self/uid_map");
  std::uint64_t inside = 0;
  std::uint64_t outside = 0;
  std::uint64_t count = 0;
  if (!(map >> inside >> outside >> count)) {
    return !map.is_open();  // a kernel without user namespaces has no such file
  }
  return inside == 0 && outside == 0 && count == UINT32_MAX;
}

/// The kernel asks for the capability in the initial user namespace: root in a rootless container is still limited.
bool may_lock_without_limit() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return syscall(SYS_capget, &header, sets.data()) == 0 && (sets[0].effective & (1U << CAP_IPC_LOCK)) != 0 &&
         in_initial_user_namespace();
}

void warn_if_unreleased(const char* call, int error) {
  if (error != 0) {
    fmt::print(stderr, "fabric-probe: warning: {}\n", call_failed(call, error > 0 ? error : errno));
  }
}

/// Looked up at run time, so that the program starts without the mlx5 provider, or with an old one.
template <typename Function>
Function* mlx5_function(const char* name) {
  static void* const library = dlopen("libmlx5.so.1", RTLD_NOW | RTLD_LOCAL);
  return reinterpret_cast<Function*>(library != nullptr ? dlsym(library, name) : nullptr);
}

class SystemVerbs final : public Verbs {
 public:
  std::optional<std::uint64_t> memlock_limit_bytes() override {
    rlimit limit{};
    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY || may_lock_without_limit()) {
      return std::nullopt;
    }
    return limit.rlim_cur;  // left as it is, since the job will run under the same
  }

  ibv_context* open_device(const std::string& name) override {
    std::call_once(listed_, [this] { list_devices(); });
    for (ibv_device* device : std::span(devices_.get(), static_cast<std::size_t>(device_count_))) {
      if (name == ibv_get_device_name(device)) {
        return ibv_open_device(device);
      }
    }
    errno = ENODEV;
    return nullptr;
  }

  ibv_pd* alloc_pd(ibv_context* context) override { return ibv_alloc_pd(context); }

  ibv_mr* register_memory(ibv_pd* domain, void* start, std::size_t bytes, unsigned access) override {
    // This entry drops the optional flags, relaxed ordering among them, where the kernel is too old for them.
    return ibv_reg_mr_iova2(domain, start, bytes, reinterpret_cast<std::uintptr_t>(start), access);
  }

  ibv_mr* register_dmabuf(ibv_pd* domain, std::size_t bytes, std::uint64_t iova, int fd, unsigned access) override {
    return ibv_reg_dmabuf_mr(domain, 0, bytes, iova, fd, static_cast<int>(access));
  }

  ibv_mr* register_data_direct(ibv_pd* domain, std::size_t bytes, std::uint64_t iova, int fd,
                               unsigned access) override {
    // It arrived in rdma-core 54, and we build against older ones.
    using Register = ibv_mr*(ibv_pd*, std::uint64_t, std::size_t, std::uint64_t, int, int, int);
    constexpr int access_data_direct = 1;  // MLX5DV_REG_DMABUF_ACCESS_DATA_DIRECT
    auto* const call = mlx5_function<Register>("mlx5dv_reg_dmabuf_mr");
    if (call == nullptr) {
      errno = EOPNOTSUPP;
      return nullptr;
    }
    return call(domain, 0, bytes, iova, fd, static_cast<int>(access), access_data_direct);
  }

  ibv_comp_channel* create_comp_channel(ibv_context* context) override { return ibv_create_comp_channel(context); }

  ibv_cq* create_cq(ibv_context* context, int entries, ibv_comp_channel* channel) override {
    return ibv_create_cq(context, entries, nullptr, channel, 0);
  }

  ibv_qp* create_qp(ibv_pd* domain, ibv_qp_init_attr& attributes) override {
    return ibv_create_qp(domain, &attributes);
  }

  int query_device(ibv_context* context, ibv_device_attr& attributes) override {
    return ibv_query_device(context, &attributes);
  }

  int query_port(ibv_context* context, std::uint8_t port, ibv_port_attr& attributes) override {
    return ibv_query_port(context, port, &attributes);
  }

  int modify_qp(ibv_qp* queue_pair, ibv_qp_attr& attributes, int mask) override {
    return ibv_modify_qp(queue_pair, &attributes, mask);
  }

  int query_ece(ibv_qp* queue_pair, ibv_ece& ece) override { return ibv_query_ece(queue_pair, &ece); }
  int set_ece(ibv_qp* queue_pair, ibv_ece& ece) override { return ibv_set_ece(queue_pair, &ece); }

  int modify_qp_lag_port(ibv_qp* queue_pair, std::uint8_t member) override {
    auto* const call = mlx5_function<int(ibv_qp*, std::uint8_t)>("mlx5dv_modify_qp_lag_port");
    return call != nullptr ? call(queue_pair, member) : EOPNOTSUPP;
  }

  int query_gid(ibv_context* context, std::uint8_t port, int index, ibv_gid& gid) override {
    return ibv_query_gid(context, port, index, &gid);
  }

  int query_pkey(ibv_context* context, std::uint8_t port, int index, __be16& pkey) override {
    return ibv_query_pkey(context, port, index, &pkey);
  }

  int get_cq_event(ibv_comp_channel* channel) override {
    ibv_cq* queue = nullptr;
    void* queue_context = nullptr;
    return ibv_get_cq_event(channel, &queue, &queue_context);
  }

  int get_async_event(ibv_context* context, ibv_async_event& event) override {
    return ibv_get_async_event(context, &event);
  }

  void ack_cq_event(ibv_cq* queue) override { ibv_ack_cq_events(queue, 1); }
  void ack_async_event(ibv_async_event& event) override { ibv_ack_async_event(&event); }

  void release(ibv_context* context) override { warn_if_unreleased("ibv_close_device", ibv_close_device(context)); }
  void release(ibv_pd* domain) override { warn_if_unreleased("ibv_dealloc_pd", ibv_dealloc_pd(domain)); }
  void release(ibv_mr* region) override { warn_if_unreleased("ibv_dereg_mr", ibv_dereg_mr(region)); }
  void release(ibv_comp_channel* channel) override {
    warn_if_unreleased("ibv_destroy_comp_channel", ibv_destroy_comp_channel(channel));
  }
  void release(ibv_cq* queue) override { warn_if_unreleased("ibv_destroy_cq", ibv_destroy_cq(queue)); }
  void release(ibv_qp* queue_pair) override { warn_if_unreleased("ibv_destroy_qp", ibv_destroy_qp(queue_pair)); }

 private:
  struct ListReleaser {
    void operator()(ibv_device** list) const { ibv_free_device_list(list); }
  };

  void list_devices() {
    int count = 0;
    devices_.reset(ibv_get_device_list(&count));
    device_count_ = devices_ ? count : 0;
  }

  std::once_flag listed_;
  std::unique_ptr<ibv_device*, ListReleaser> devices_;
  int device_count_ = 0;
};

}  // namespace

std::shared_ptr<Verbs> system_verbs() {
  return std::make_shared<SystemVerbs>();
}

}  // namespace fabric_probe
