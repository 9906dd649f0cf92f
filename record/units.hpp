#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <string>

namespace fabric_probe {

using Seconds = std::chrono::duration<double>;
using Micros = std::chrono::duration<double, std::micro>;
using UtcTime = std::chrono::sys_time<std::chrono::milliseconds>;

/// A data rate in units of 10^9 bits a second.
struct Gbps {
  double value = 0;

  friend constexpr auto operator<=>(Gbps, Gbps) = default;
  friend constexpr Gbps operator+(Gbps a, Gbps b) { return {a.value + b.value}; }
  friend constexpr Gbps operator*(Gbps rate, double share) { return {rate.value * share}; }
  friend constexpr double operator/(Gbps a, Gbps b) { return a.value / b.value; }
};

constexpr Gbps rate_of(std::uint64_t bytes, Seconds time) {
  return {static_cast<double>(bytes) * 8 / 1e9 / time.count()};
}

constexpr double bytes_in(Gbps rate, Seconds time) {
  return rate.value * 1e9 / 8 * time.count();
}

/// "391.2 Gb/s", or "19.7 Mb/s" below 1 Gb/s.
std::string to_text(Gbps rate);
/// "2026-01-31T23:59:59Z".
std::string to_text(UtcTime time);

}  // namespace fabric_probe
