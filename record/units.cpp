#include "record/units.hpp"

#include <fmt/format.h>

#include <array>
#include <ctime>

namespace fabric_probe {

std::string to_text(Gbps rate) {
  return rate.value < 1 ? fmt::format("{:.1f} Mb/s", rate.value * 1000) : fmt::format("{:.1f} Gb/s", rate.value);
}

std::string to_text(UtcTime time) {
  const std::time_t seconds = std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 40> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", &parts)};
}

}  // namespace fabric_probe
