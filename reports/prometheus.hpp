#pragma once

#include <cstddef>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>

#include "record/result.hpp"
#include "record/settings.hpp"

namespace fabric_probe {

/// Above this many links, only those with something to report get series of their own.
inline constexpr std::size_t most_links_with_series = 16384;

/// `,name="value"`, or nothing for an empty value, which Prometheus reads as no label.
std::string metric_label(std::string_view name, std::string_view value);

/// The `profile` label: a probe's profile, else what was judged. It keeps the series of one machine's files apart.
std::string_view metrics_profile(const RunResult& result, std::optional<Profile> profile);

/// Prometheus's text format, without sample timestamps, which node_exporter refuses.
void write_metrics(std::ostream& out, const RunResult& result, std::optional<Profile> profile);

}  // namespace fabric_probe
