#pragma once

#include <cstddef>
#include <memory>

namespace fabric_probe {

/// Places threads and memory beside an adapter, whatever binding the launcher chose. Thread-safe.
class NumaBinder {
 public:
  NumaBinder();
  ~NumaBinder();

  /// False where the kernel or the job's cpuset does not allow it; the thread then runs wherever it may.
  bool bind_this_thread(int numa_node) const;
  /// For pages that have not been touched yet.
  bool bind_memory(void* start, std::size_t bytes, int numa_node) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fabric_probe
