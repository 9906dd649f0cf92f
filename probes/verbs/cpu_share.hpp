#pragma once

#include <sched.h>

#include <span>

namespace fabric_probe {

/// Lets the calling thread run on every CPU that the job's cpuset allows, whatever binding the launcher chose.
void unbind_this_thread();

/// Where the calling thread may run; every CPU where that cannot be read.
cpu_set_t cpus_of_this_thread();

/// Whether more of `threads`, which include this one, may run on its CPUs than it has CPUs. Spinning would then
/// keep a neighbour from posting for a whole time slice.
bool short_of_cpus(const cpu_set_t& thread, std::span<const cpu_set_t> threads);

}  // namespace fabric_probe
