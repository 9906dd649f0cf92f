#pragma once

#include <chrono>

#include "record/units.hpp"

namespace fabric_probe {

inline UtcTime utc_now() {
  return std::chrono::floor<UtcTime::duration>(std::chrono::system_clock::now());
}

class Stopwatch {
 public:
  Seconds elapsed() const { return std::chrono::steady_clock::now() - started_; }
  void restart() { started_ = std::chrono::steady_clock::now(); }

 private:
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
};

}  // namespace fabric_probe
