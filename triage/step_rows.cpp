#include "triage/step_rows.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/csv_text.hpp"
#include "support/text.hpp"
#include "triage/line_text.hpp"

namespace fabric_probe::logs {
namespace {

constexpr std::size_t most_timed_ranks = 32'768;
constexpr std::size_t most_step_samples = 64;
constexpr double longest_step_value = 1e12;

/// From the name's last word, as in "compute_ms" or "comm (us)".
double unit_of_column(std::string_view name) {
  name = name.substr(0, name.find_last_not_of(")] ") + 1);
  const std::string_view unit = name.substr(name.find_last_of("_-/([ ") + 1);
  if (unit == "ms" || unit == "msec" || has(name, "milli")) {
    return 1e-3;
  }
  if (unit == "us" || unit == "usec" || unit == "µs" || has(name, "micro")) {
    return 1e-6;
  }
  return unit == "ns" || unit == "nsec" || has(name, "nano") ? 1e-9 : 1;
}

std::optional<double> step_number(std::string_view cell) {
  auto value = parse_number(cell);
  if (!value) {
    const bool comma = decimal_mark_of(cell) != DecimalMark::point && !has(cell, ".");
    value = parse_local_number(cell, comma ? DecimalMark::comma : decimal_mark_of(cell));
  }
  return value && *value >= 0 && *value < longest_step_value ? value : std::nullopt;
}

/// Data frames write whole numbers as "3.0".
std::optional<int> rank_number(std::string_view cell) {
  const auto value = parse_unsigned(cell.ends_with(".0") ? cell.substr(0, cell.size() - 2) : cell);
  return value && *value <= INT32_MAX ? std::optional(static_cast<int>(*value)) : std::nullopt;
}

bool is_unmeasured_cell(std::string_view cell) {
  const std::string word = to_lower(cell);
  return word.empty() || word == "nan" || word == "na" || word == "n/a" || word == "null";
}

}  // namespace

std::optional<StepColumns> step_columns(const LogLine& line, std::string_view file) {
  constexpr std::size_t longest_header = 1024;
  const std::string header = to_lower(line.text.substr(0, longest_header));
  if (!has(header, "rank") || !has(header, "comp")) {
    return std::nullopt;
  }
  for (const char separator : {',', ';', '\t', ' '}) {
    CsvRows rows(header, separator);
    if (!rows.next()) {
      continue;
    }
    const std::vector<std::string>& names = rows.cells();
    const auto column = [&](std::initializer_list<std::string_view> starts) -> std::optional<std::size_t> {
      for (const bool exact : {true, false}) {
        for (std::size_t index = 0; index < names.size(); ++index) {
          const auto fits = [&](std::string_view start) {
            return exact ? names[index] == start : names[index].starts_with(start);
          };
          if (std::ranges::any_of(starts, fits) && std::ranges::none_of(names[index], is_digit)) {
            return index;
          }
        }
      }
      return std::nullopt;
    };
    const auto rank = column({"rank", "global_rank"});
    const auto step = column({"step", "iter"});
    const auto compute = column({"comput", "comp_"});
    const auto communication = column({"comm"});
    const bool is_prose = separator == ' ' || std::ranges::any_of(header, is_digit);
    if (!rank || !compute || (is_prose && (!step || !communication || std::ranges::any_of(header, is_digit)))) {
      continue;
    }
    if (!step || !communication) {
      throw InputError(file, line.number,
                       fmt::format("no '{}' column; step timings need rank,host,step,compute_s,communication_s",
                                   step ? "communication_s" : "step"));
    }
    return StepColumns{
        separator, *rank,          column({"host", "node"}),        *step,
        *compute,  *communication, unit_of_column(names[*compute]), unit_of_column(names[*communication])};
  }
  return std::nullopt;
}

void StepRows::read(const LogLine& line) {
  CsvRows rows(line.text, columns_.separator);
  if (line.text.starts_with('#') || !rows.next() || std::ranges::all_of(rows.cells(), &std::string::empty)) {
    return;
  }
  if (bad_row_) {
    throw InputError(*bad_row_);
  }
  const auto refuse = [&](const std::string& cause) { bad_row_.emplace(keeper_.file().name, line.number, cause); };
  const std::vector<std::string>& cells = rows.cells();
  if (cells.size() <=
      std::max({columns_.rank, columns_.host.value_or(0), columns_.step, columns_.compute, columns_.communication})) {
    refuse("the row has fewer cells than the header");
    return;
  }
  const auto rank = rank_number(cells[columns_.rank]);
  const auto step = step_number(cells[columns_.step]);
  const auto compute = step_number(cells[columns_.compute]);
  const auto communication = step_number(cells[columns_.communication]);
  if (rank && step && compute && communication) {
    keep(*rank, columns_.host ? std::string_view(cells[*columns_.host]) : "",
         {static_cast<float>(*step), static_cast<float>(*compute * columns_.compute_unit_s),
          static_cast<float>(*communication * columns_.communication_unit_s)},
         line);
  } else if (const auto header = step_columns(line, keeper_.file().name)) {
    columns_ = *header;  // one file per rank, joined with cat
  } else if (!rank || !step) {
    refuse(fmt::format("'{}' is not a {} number", cells[step ? columns_.rank : columns_.step].substr(0, 40),
                       step ? "rank" : "step"));
  } else if (const std::string& cell = cells[compute ? columns_.communication : columns_.compute];
             !is_unmeasured_cell(cell)) {
    refuse(fmt::format("'{}' is not a number of seconds", cell.substr(0, 40)));
  }
}

void StepRows::keep(int rank, std::string_view host, const StepSample& sample, const LogLine& line) {
  auto& steps = keeper_.facts().steps;
  auto found = steps.find(rank);
  if (found == steps.end()) {
    if (!keeper_.has_room(steps.size(), most_timed_ranks)) {
      return;
    }
    const HostFacts* const known = keeper_.job_host(host);
    found = steps
                .emplace(rank, RankSteps{.host = known != nullptr ? host_key(known->name) : "",
                                         .first_row = keeper_.quote(line)})
                .first;
  }
  any_row_ = true;
  keeper_.file().recognised = true;
  RankSteps& kept = found->second;
  ++kept.count;
  if (kept.samples.size() < most_step_samples) {
    kept.samples.push_back(sample);
  } else if (const std::uint64_t slot = sampler_() % kept.count; slot < most_step_samples) {
    kept.samples[slot] = sample;
  }
}

void StepRows::finish() const {
  if (bad_row_ && !any_row_) {
    throw InputError(*bad_row_);
  }
  keeper_.file().torn_row = bad_row_ ? bad_row_->what() : "";
}

}  // namespace fabric_probe::logs
