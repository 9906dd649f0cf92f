#include <fmt/format.h>
#include <sys/mman.h>

#include <cerrno>
#include <span>

#include "probes/verbs/flow_buffer.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

/// Anonymous pages, aligned so that the kernel can back them with transparent huge pages. Reserved huge pages are
/// left to the jobs that reserved them; touching one that a cgroup forbids would also kill the process.
class HostPages {
 public:
  HostPages(std::size_t bytes, const PagePlacer& place) {
    const bool huge = bytes >= huge_page_bytes;
    const std::size_t used = huge ? (bytes + huge_page_bytes - 1) / huge_page_bytes * huge_page_bytes : bytes;
    mapped_bytes_ = huge ? used + huge_page_bytes : used;
    mapping_ = mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping_ == MAP_FAILED) {
      throw FlowError(FailureCause::other, call_failed("mmap", errno));
    }
    start_ = mapping_;
    if (huge) {
      std::size_t space = mapped_bytes_;
      std::align(huge_page_bytes, used, start_, space);
      madvise(start_, used, MADV_HUGEPAGE);
    }
    madvise(mapping_, mapped_bytes_, MADV_DONTFORK);  // a fork must not make pinned pages copy-on-write
    place(start_, used);
  }
  ~HostPages() { munmap(mapping_, mapped_bytes_); }
  HostPages(const HostPages&) = delete;
  HostPages& operator=(const HostPages&) = delete;

  std::byte* start() const { return static_cast<std::byte*>(start_); }

 private:
  void* mapping_ = nullptr;
  std::size_t mapped_bytes_ = 0;
  void* start_ = nullptr;
};

class HostBuffer final : public FlowBuffer {
 public:
  HostBuffer(RdmaDevice& adapter, std::size_t bytes, const PagePlacer& place)
      : capacity_bytes_(bytes), pages_(bytes + mailbox_bytes, place) {
    Verbs& verbs = adapter.verbs();
    region_ = own(verbs, verbs.register_memory(adapter.domain(), pages_.start(), bytes + mailbox_bytes, buffer_access));
    if (region_) {
      return;
    }
    const int error = errno;
    const std::string failed = call_failed(fmt::format("ibv_reg_mr of {} bytes", bytes + mailbox_bytes), error);
    const auto limit = verbs.memlock_limit_bytes();
    // The kernel answers EPERM where the limit is 0.
    if (limit && (error == ENOMEM || error == EPERM)) {
      throw FlowError(FailureCause::memlock, fmt::format("{}; locked memory is limited to {} bytes", failed, *limit));
    }
    throw FlowError(FailureCause::other, failed);
  }

  std::optional<GpuAccess> gpu_access() const override { return std::nullopt; }
  std::uint64_t address() const override { return reinterpret_cast<std::uintptr_t>(pages_.start()); }
  const ibv_mr& region() const override { return *region_; }
  std::size_t capacity_bytes() const override { return capacity_bytes_; }

  void fill(std::size_t bytes, std::uint64_t flow_id) override { fill_payload({pages_.start(), bytes}, flow_id); }

  std::optional<PayloadDamage> check(std::size_t bytes, std::uint64_t flow_id) override {
    return check_payload({pages_.start(), bytes}, flow_id);
  }

 private:
  std::size_t capacity_bytes_;
  HostPages pages_;
  Owned<ibv_mr> region_;
};

}  // namespace

std::unique_ptr<FlowBuffer> make_host_buffer(RdmaDevice& adapter, std::size_t bytes, const PagePlacer& place) {
  for (;; bytes /= 2) {
    try {
      return std::make_unique<HostBuffer>(adapter, bytes, place);
    } catch (const FlowError& error) {
      if (error.cause() != FailureCause::memlock || bytes / 2 < smallest_buffer_bytes) {
        throw;
      }
    }
  }
}

}  // namespace fabric_probe
