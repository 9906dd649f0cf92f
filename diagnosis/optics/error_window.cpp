#include "diagnosis/optics/error_window.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support/text.hpp"

namespace fabric_probe {
namespace {

using ErrorCount = std::optional<std::uint64_t>;

/// The same counters under mlx5's and bnxt's names.
ErrorCount either_statistic(const PhysicalReading& reading, std::string_view mlx5, std::string_view bnxt) {
  const ErrorCount count = statistic_named(reading, mlx5);
  return count ? count : statistic_named(reading, bnxt);
}

ErrorFigure errors_among(ErrorCount count, std::optional<double> total) {
  return {count, count && total > 0 ? std::optional(static_cast<double>(*count) / *total) : std::nullopt};
}

std::optional<double> as_total(ErrorCount count) {
  return count > 0U ? std::optional(static_cast<double>(*count)) : std::nullopt;
}

void add_tool_errors(const BitErrors& errors, ErrorWindow& window) {
  const auto figure = [&](ErrorCount count, std::optional<double> rate) {
    return rate ? ErrorFigure{count, rate} : errors_among(count, window.bits);
  };
  ErrorCount raw_count;
  for (const std::uint64_t count : errors.raw_errors_by_lane) {
    raw_count = raw_count.value_or(0) + count;
    window.raw_by_lane.push_back(static_cast<double>(count));
  }
  if (std::ranges::any_of(errors.raw_ber_by_lane, [](double rate) { return rate > 0; })) {
    window.raw_by_lane = errors.raw_ber_by_lane;
  }
  window.raw = figure(raw_count, errors.raw_ber);
  window.effective = figure(errors.effective_errors, errors.effective_ber);
  window.symbol = figure(errors.symbol_errors, errors.symbol_ber);
  window.plr = errors.plr;
  window.link_recoveries = errors.link_recoveries;
}

void add_kernel_errors(const PhysicalReading& reading, ErrorWindow& window) {
  window.frames = errors_among(either_statistic(reading, "rx_crc_errors_phy", "rx_fcs_err_frames"),
                               as_total(statistic_named(reading, "rx_packets_phy")));
  if (window.effective.count || window.effective.rate) {
    return;
  }
  if (const auto bits = as_total(either_statistic(reading, "rx_bits_phy", "rx_bits"))) {
    window.bits = bits;
  }
  window.raw = errors_among(either_statistic(reading, "rx_corrected_bits_phy", "rx_corrected_bits"), window.bits);
  window.effective = errors_among(either_statistic(reading, "rx_pcs_symbol_err_phy", "rx_pcs_symbol_err"), window.bits);
  // The line also carries idles, so the bytes received are enough for a bound but would overstate a rate.
  if (const auto bytes = as_total(statistic_named(reading, "rx_bytes_phy")); bytes && !window.bits) {
    window.bits = 8 * *bytes;
  }
  window.raw_by_lane.clear();
  while (const auto count = statistic_named(reading, fmt::format("rx_err_lane_{}_phy", window.raw_by_lane.size()))) {
    window.raw_by_lane.push_back(static_cast<double>(*count));
  }
}

ErrorWindow error_window_of(const PhysicalReading& reading, std::string span, std::optional<Seconds> time,
                            std::optional<Gbps> port_rate) {
  ErrorWindow window{.span = std::move(span), .time = time, .link_downs = link_downs_of(reading)};
  if (const auto rate = reading.link_rate ? reading.link_rate : port_rate; rate && time > Seconds{0}) {
    window.bits = 8 * bytes_in(*rate, *time);
  }
  if (reading.errors) {
    add_tool_errors(*reading.errors, window);
  }
  add_kernel_errors(reading, window);
  return window;
}

ErrorCount growth_of(ErrorCount start, ErrorCount end) {
  return start && end && *end >= *start ? ErrorCount(*end - *start) : std::nullopt;
}

BitErrors growth_of(const BitErrors& start, const BitErrors& end) {
  if (end.since_clear < start.since_clear) {
    return {};
  }
  BitErrors grown{.effective_errors = growth_of(start.effective_errors, end.effective_errors),
                  .symbol_errors = growth_of(start.symbol_errors, end.symbol_errors),
                  .link_downs = growth_of(start.link_downs, end.link_downs),
                  .link_recoveries = growth_of(start.link_recoveries, end.link_recoveries)};
  if (std::ranges::equal(start.raw_errors_by_lane, end.raw_errors_by_lane, std::less_equal{})) {
    std::ranges::transform(end.raw_errors_by_lane, start.raw_errors_by_lane,
                           std::back_inserter(grown.raw_errors_by_lane), std::minus{});
  }
  if (start.plr && end.plr) {
    PlrCounts plr;
    for (const auto member : {&PlrCounts::received_codes, &PlrCounts::received_code_errors, &PlrCounts::sent_codes,
                              &PlrCounts::resent_codes}) {
      const ErrorCount growth = growth_of(*start.plr.*member, *end.plr.*member);
      if (!growth) {
        return grown;
      }
      plr.*member = *growth;
    }
    grown.plr = plr;
  }
  return grown;
}

std::string long_time_text(Seconds time) {
  const double minutes = time.count() / 60;
  return minutes < 120 ? fmt::format("{:.1f} min", minutes) : fmt::format("{:.0f} h", minutes / 60);
}

void add_error_figure(std::string_view name, const ErrorFigure& figure, std::vector<std::string>& pieces) {
  if (figure.rate > 0) {
    const std::string count = figure.count > 0U ? " (" + count_of(*figure.count, "error") + ")" : "";
    pieces.push_back(fmt::format("{} {:.1e}{}", name, *figure.rate, count));
  } else if (figure.count || figure.rate) {
    pieces.push_back(fmt::format("{} {}", name, figure.count > 0U ? count_of(*figure.count, "error") : "none"));
  }
}

}  // namespace

std::optional<double> ErrorWindow::bound() const {
  const auto is_clean = [](const ErrorFigure& figure) {
    return figure.count.value_or(0) == 0 && figure.rate.value_or(0) == 0;
  };
  const bool counted = effective.count || effective.rate;
  return counted && bits > 0 && is_clean(effective) && is_clean(symbol) && is_clean(frames) ? std::optional(3 / *bits)
                                                                                            : std::nullopt;
}

ErrorWindow errors_since_clear(const PhysicalReading& reading, std::optional<Gbps> port_rate) {
  const auto time = reading.errors ? reading.errors->since_clear : std::nullopt;
  return error_window_of(reading,
                         (time ? "in the " + long_time_text(*time) + " " : "") + "since the counters were cleared",
                         time, port_rate);
}

ErrorWindow errors_between(const PhysicalReading& start, const PhysicalReading& end, std::optional<Gbps> port_rate) {
  PhysicalReading grown{.link_rate = end.link_rate};
  if (start.errors && end.errors) {
    grown.errors = growth_of(*start.errors, *end.errors);
  }
  for (const Statistic& statistic : end.statistics) {
    if (const ErrorCount growth = growth_of(statistic_named(start, statistic.name), statistic.count)) {
      grown.statistics.push_back({statistic.name, *growth});
    }
  }
  const auto time = start.taken && end.taken ? std::optional<Seconds>(*end.taken - *start.taken) : std::nullopt;
  return error_window_of(grown, "during the run", time, port_rate);
}

std::vector<std::string> describe_errors(const ErrorWindow& window) {
  std::vector<std::string> lines;
  std::vector<std::string> pieces;
  add_error_figure("before FEC", window.raw, pieces);
  add_error_figure("after FEC", window.effective, pieces);
  add_error_figure("after link-level retransmission", window.symbol, pieces);
  if (!pieces.empty()) {
    const auto bound = window.bound();
    lines.push_back(fmt::format("Bit errors {}: {}{}", window.span, fmt::join(pieces, ", "),
                                bound ? fmt::format(", which bounds the uncorrected rate below {:.1e}", *bound) : ""));
  }
  if (window.frames.count > 0U) {
    lines.push_back(fmt::format("{} had a bad CRC {}", count_of(*window.frames.count, "received frame"), window.span));
  }
  if (window.link_downs > 0U || window.link_recoveries > 0U) {
    const std::string recoveries =
        window.link_recoveries > 0U ? " and " + count_of(*window.link_recoveries, "link retraining") : "";
    lines.push_back(
        fmt::format("{}{} {}", count_of(window.link_downs.value_or(0), "link-down"), recoveries, window.span));
  }
  if (const auto& plr = window.plr; plr && plr->received_codes > 0 && plr->sent_codes > 0) {
    const auto share = [](std::uint64_t part, std::uint64_t whole) {
      return 100 * static_cast<double>(part) / static_cast<double>(whole);
    };
    lines.push_back(fmt::format("Link-level retransmission (PLR) {}: {:.2g}% of codewords coming in, {:.2g}% going out",
                                window.span, share(plr->received_code_errors, plr->received_codes),
                                share(plr->resent_codes, plr->sent_codes)));
  }
  return lines;
}

}  // namespace fabric_probe
