#include "probes/phy/link_tool.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <thread>

namespace fabric_probe {
namespace {

/// A lock on the sysfs folder of the adapter's first function, which all processes can see and nobody has to create.
/// It lasts until the last process that has the descriptor closes it.
class AdapterLock {
 public:
  explicit AdapterLock(const LinkTool& tool) {
    const std::filesystem::path devices = tool.sysfs_root / "bus/pci/devices";
    PciAddress first_function = tool.port;
    first_function.function = 0;
    // A virtual machine may have only this function. Without either, all adapters take turns.
    for (const auto& path : {devices / to_text(first_function), devices / to_text(tool.port), tool.program}) {
      descriptor_ = descriptor_ >= 0 ? descriptor_ : open(path.c_str(), O_RDONLY | O_CLOEXEC);
    }
  }
  AdapterLock(const AdapterLock&) = delete;
  AdapterLock& operator=(const AdapterLock&) = delete;
  ~AdapterLock() {
    if (descriptor_ >= 0) {
      close(descriptor_);
    }
  }

  int descriptor() const { return descriptor_; }
  bool try_take() const { return flock(descriptor_, LOCK_EX | LOCK_NB) == 0; }

 private:
  int descriptor_ = -1;
};

}  // namespace

std::optional<ProgramRun> LinkTool::run(std::vector<std::string> arguments) const {
  const auto time_left = [&] { return Seconds(deadline - std::chrono::steady_clock::now()); };
  const AdapterLock lock(*this);
  for (; time_left() >= least_time_to_start; std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
    if (lock.try_take()) {
      arguments.insert(arguments.begin(), {"-d", to_text(port)});
      return run_program_without_killing(program, arguments, {time_left(), most_tool_bytes}, lock.descriptor());
    }
  }
  return std::nullopt;
}

}  // namespace fabric_probe
