#include "reports/columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace fabric_probe {
namespace {

template <auto Member, typename Owner>
std::optional<double> rate_figure(const Owner& owner) {
  return owner.*Member ? std::optional((owner.*Member)->value) : std::nullopt;
}

template <auto Percentile, typename Owner>
std::optional<double> latency_figure(const Owner& owner) {
  return owner.latency ? std::optional(((*owner.latency).*Percentile).count()) : std::nullopt;
}

template <FigureKind Kind, std::optional<double> (*Read)(const GpuResult&)>
std::optional<double> worst_gpu_figure(const LinkResult& link) {
  std::optional<double> worst;
  for (const GpuResult& gpu : link.gpus) {
    worst = worse_figure(Kind, worst, Read(gpu));
  }
  return worst;
}

/// One decimal, and more where it takes them to show this many digits.
std::string with_digits(double value, int digits) {
  const int decimals = digits - 1 - static_cast<int>(std::floor(std::log10(value)));
  return decimals > 7 ? fmt::format("{:.1e}", value) : fmt::format("{:.{}f}", value, std::max(decimals, 1));
}

}  // namespace

namespace columns {
using enum FigureKind;
const FigureColumn tx{"tx_gbps", "tx Gb/s", rate, rate_figure<&LinkResult::tx>};
const FigureColumn rx{"rx_gbps", "rx Gb/s", rate, rate_figure<&LinkResult::rx>};
const FigureColumn latency_p50{"latency_p50_us", "p50 us", latency, latency_figure<&Latency::p50>};
const FigureColumn latency_p99{"latency_p99_us", "p99 us", latency, latency_figure<&Latency::p99>};
const FigureColumn retries{"retries_per_s", "retries/s", events_per_s,
                           [](const LinkResult& link) { return link.retries_per_s; }};
const FigureColumn gpu_tx{"gpu_tx_gbps", "tx Gb/s", rate, worst_gpu_figure<rate, rate_figure<&GpuResult::tx>>};
const FigureColumn gpu_rx{"gpu_rx_gbps", "rx Gb/s", rate, worst_gpu_figure<rate, rate_figure<&GpuResult::rx>>};
const FigureColumn gpu_latency_p99{"gpu_latency_p99_us", "p99 us", latency,
                                   worst_gpu_figure<latency, latency_figure<&Latency::p99>>};
const FigureColumn loopback{"loopback_gbps", "loopback Gb/s", rate, rate_figure<&LinkResult::loopback>};
const FigureColumn duplex_tx{"duplex_tx_gbps", "duplex tx Gb/s", rate, rate_figure<&LinkResult::duplex_tx>};
const FigureColumn incast_rx{"incast_rx_gbps", "incast rx Gb/s", rate, rate_figure<&LinkResult::incast_rx>};
const FigureColumn bit_error_bound{"bit_error_bound", "errors/bit (95%)", error_bound,
                                   [](const LinkResult& link) { return link.bit_error_bound; }};
}  // namespace columns

std::optional<double> worse_figure(FigureKind kind, std::optional<double> a, std::optional<double> b) {
  if (!a || !b) {
    return a ? a : b;
  }
  return kind == FigureKind::rate ? std::min(*a, *b) : std::max(*a, *b);
}

std::string with_thousands(double value) {
  std::string digits = fmt::format("{:.0f}", value);
  for (std::size_t end = digits.size(); end > 3; end -= 3) {
    digits.insert(end - 3, ",");
  }
  return digits;
}

std::string figure_text(FigureKind kind, std::optional<double> value) {
  if (!value || !std::isfinite(*value)) {
    return "-";
  }
  if (*value <= 0) {
    return fmt::format("{:g}", *value);
  }
  switch (kind) {
    case FigureKind::rate:
      return with_digits(*value, 3);
    case FigureKind::latency:
      return with_digits(*value, 2);
    case FigureKind::events_per_s:
      return *value >= 10 ? with_thousands(*value) : with_digits(*value, 1);
    case FigureKind::error_bound:
      break;
  }
  return fmt::format("< {:.1e}", *value);
}

}  // namespace fabric_probe
