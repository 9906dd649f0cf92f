#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "record/result.hpp"

namespace fabric_probe {

enum class FigureKind { rate, latency, events_per_s, error_bound };

/// One measured number of a link, as the table and the CSV both show it.
struct FigureColumn {
  std::string_view key;      // in the CSV
  std::string_view heading;  // in the table
  FigureKind kind;
  std::optional<double> (*read)(const LinkResult& link);
};

namespace columns {
extern const FigureColumn tx;
extern const FigureColumn rx;
extern const FigureColumn latency_p50;
extern const FigureColumn latency_p99;
extern const FigureColumn retries;
// The worst over the GPUs that the link serves.
extern const FigureColumn gpu_tx;
extern const FigureColumn gpu_rx;
extern const FigureColumn gpu_latency_p99;
extern const FigureColumn loopback;
extern const FigureColumn duplex_tx;
extern const FigureColumn incast_rx;
extern const FigureColumn bit_error_bound;
}  // namespace columns

/// The lower rate, or the higher of any other kind. A measured value beats an absent one.
std::optional<double> worse_figure(FigureKind kind, std::optional<double> a, std::optional<double> b);

/// "1,842".
std::string with_thousands(double value);

/// For people: "391.2", "0.0197", "1,842", and "-" where unmeasured. Only a true zero reads "0".
std::string figure_text(FigureKind kind, std::optional<double> value);

}  // namespace fabric_probe
