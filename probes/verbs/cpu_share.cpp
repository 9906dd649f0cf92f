#include "probes/verbs/cpu_share.hpp"

#include <algorithm>
#include <cstring>

namespace fabric_probe {
namespace {

cpu_set_t every_cpu() {
  cpu_set_t cpus;
  std::memset(&cpus, 0xff, sizeof cpus);
  return cpus;
}

}  // namespace

void unbind_this_thread() {
  const cpu_set_t cpus = every_cpu();
  sched_setaffinity(0, sizeof cpus, &cpus);
}

cpu_set_t cpus_of_this_thread() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? cpus : every_cpu();
}

bool short_of_cpus(const cpu_set_t& thread, std::span<const cpu_set_t> threads) {
  const auto overlaps = [&](const cpu_set_t& other) {
    cpu_set_t shared;
    CPU_AND(&shared, &thread, &other);
    return CPU_COUNT(&shared) > 0;
  };
  return std::ranges::count_if(threads, overlaps) > CPU_COUNT(&thread);
}

}  // namespace fabric_probe
