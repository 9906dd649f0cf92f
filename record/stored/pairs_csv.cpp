#include "record/pairs_csv.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "record/stored/pairs_header.hpp"
#include "support/csv_text.hpp"
#include "support/input.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

using stored::DecimalMark;
using stored::PairsHeader;

constexpr std::size_t pairs_limit_bytes = 64 * mebibyte;
constexpr std::size_t pairs_limit_rows = 2'000'000;
constexpr std::size_t most_bad_rows_named = 10;
constexpr double largest_imported_figure = 1e12;

/// A line with a separator in it: a pair, or a banner that happens to have one.
struct PairRow {
  std::size_t line = 0;
  std::size_t cell_count = 0;
  std::size_t filled_cell_count = 0;  // up to the last that is not empty
  std::string source;
  std::string destination;
  std::string rate;
  std::string latency;
};

std::string quoted_cell(std::string_view cell) {
  constexpr std::size_t most_bytes = 60;
  return fmt::format("\"{}{}\"", printable(cell.substr(0, most_bytes)), cell.size() > most_bytes ? "..." : "");
}

std::vector<PairRow> split_pair_rows(std::string_view text, const PairsHeader& header, std::string_view file_name) {
  std::vector<PairRow> rows;
  for (stored::CsvRows csv(text, header.separator); csv.next();) {
    const std::vector<std::string>& cells = csv.cells();
    const auto is_filled = [](const std::string& cell) { return !cell.empty(); };
    if (csv.line() == header.line || std::ranges::count_if(cells, is_filled) < 2 || cells.front().starts_with('#') ||
        cells == header.cells) {
      continue;
    }
    if (rows.size() == pairs_limit_rows) {
      throw InputError(file_name, csv.line(), fmt::format("more than the limit of {} rows", pairs_limit_rows));
    }
    const auto cell = [&](std::size_t column) { return column < cells.size() ? cells[column] : ""; };
    const auto filled = static_cast<std::size_t>(cells.rend() - std::find_if(cells.rbegin(), cells.rend(), is_filled));
    rows.push_back({csv.line(), cells.size(), filled, cell(header.source), cell(header.destination), cell(header.rate),
                    header.latency ? cell(*header.latency) : ""});
  }
  return rows;
}

/// Keeps every line that may be a pair, however damaged, so that it is named and not silently lost.
void drop_banners(std::vector<PairRow>& rows, const PairsHeader& header) {
  const auto has_both_ends = [](const PairRow& row) { return !row.source.empty() && !row.destination.empty(); };
  const auto has_number = [](const PairRow& row) {
    return stored::parse_local_number(row.rate, stored::decimal_mark_of(row.rate)).has_value();
  };
  std::unordered_set<std::string> endpoints;
  for (const PairRow& row : rows) {
    if (row.line > header.line && has_both_ends(row) && has_number(row)) {
      endpoints.insert({row.source, row.destination});
    }
  }
  std::erase_if(rows, [&](const PairRow& row) {
    if (endpoints.contains(row.source) || (row.source.empty() && endpoints.contains(row.destination))) {
      return false;
    }
    const auto is_rule = [](const std::string& cell) { return cell.find_first_not_of("-=:") == std::string::npos; };
    const bool reads_as_prose =
        (row.source + row.destination).find(' ') != std::string::npos || (header.separator == ' ' && !has_number(row));
    const bool is_title = row.line < header.line && row.rate.empty();
    return is_rule(row.source) || is_rule(row.destination) || reads_as_prose || is_title;
  });
}

/// One locale wrote the whole table, so any figure that shows its decimal mark settles it for the rest.
DecimalMark table_decimal_mark(const std::vector<PairRow>& rows) {
  std::map<DecimalMark, std::size_t> votes;
  for (const PairRow& row : rows) {
    ++votes[stored::decimal_mark_of(row.rate)];
    ++votes[stored::decimal_mark_of(row.latency)];
  }
  if (votes[DecimalMark::comma] > votes[DecimalMark::point]) {
    return DecimalMark::comma;
  }
  return votes[DecimalMark::point] > 0 ? DecimalMark::point : DecimalMark::unknown;
}

class PairsImporter {
 public:
  PairsImporter(PairsHeader header, std::string_view file_name) : header_(std::move(header)), file_name_(file_name) {}

  RunRecord import(const std::vector<PairRow>& rows) {
    mark_ = table_decimal_mark(rows);
    record_.header.source = Source::imported;
    record_.end = RunEnd{};
    add_endpoints(rows);
    for (const PairRow& row : rows) {
      try {
        add_flow(row);
      } catch (const InputError& error) {
        if (++bad_rows_ <= most_bad_rows_named) {
          complaints_ += fmt::format("{} {}", bad_rows_ == 1 ? "" : ";", error.what());
        }
      }
    }
    refuse_if_unusable();
    return std::move(record_);
  }

 private:
  /// Host names ignore letter case; the first spelling is kept.
  void add_endpoints(const std::vector<PairRow>& rows) {
    std::vector<std::string_view> names;
    for (const PairRow& row : rows) {
      for (const std::string* name : {&row.source, &row.destination}) {
        if (links_.try_emplace(to_lower(*name)).second) {
          names.emplace_back(*name);
        }
      }
    }
    std::ranges::sort(names, natural_less);
    for (const std::string_view name : names) {
      const auto node = static_cast<NodeIndex>(record_.nodes.size());
      links_[to_lower(name)] = node;
      record_.nodes.push_back({.host = std::string(name), .ports = {PortInventory{.state = PortState::active}}});
      record_.links.push_back({.node = node});
    }
  }

  void check_shape(const PairRow& row) const {
    if (stored::names_pair_source(row.source) && !stored::parse_local_number(row.rate, mark_)) {
      fail(row, fmt::format("a second header, unlike the one on line {}", header_.line));
    }
    if (row.cell_count <= header_.rate || row.filled_cell_count > header_.cells.size()) {
      fail(row, fmt::format("has {}, and the header on line {} has {}", count_of(row.filled_cell_count, "column"),
                            header_.line, header_.cells.size()));
    }
    if (row.source.empty() || row.destination.empty()) {
      fail(row, fmt::format("the {} is missing", row.source.empty() ? "source" : "destination"));
    }
  }

  void add_flow(const PairRow& row) {
    check_shape(row);
    const LinkIndex sender = links_.at(to_lower(row.source));
    const LinkIndex receiver = links_.at(to_lower(row.destination));
    if (sender == receiver || row.rate.empty()) {
      return;  // a matrix's diagonal, or a pair that was not measured
    }
    const Gbps rate{read_figure(row, "rate", row.rate) * header_.gbps_per_unit};
    const auto [earlier, is_new] = lines_by_pair_.try_emplace(std::uint64_t{sender} << 32 | receiver, row.line);
    if (!is_new) {
      fail(row, fmt::format("duplicate of line {}: both give {} to {}", earlier->second, quoted_cell(row.source),
                            quoted_cell(row.destination)));
    }
    FlowSample flow{.plan = {.sender = {.link = sender}, .receiver = {.link = receiver}}};
    if (rate.value == 0) {
      flow.failure = {.stage = FlowStage::tiny_write,
                      .cause = FailureCause::no_answer,
                      .detail = fmt::format("line {} gives a rate of 0", row.line)};
    } else {
      flow.measured.throughput = {.rate = rate, .worst_window = rate};
      const Micros latency{row.latency.empty() ? 0
                                               : read_figure(row, "latency", row.latency) * header_.micros_per_unit};
      if (latency.count() > 0) {
        flow.measured.latency = {latency, latency, latency};
      }
    }
    record_.flows.push_back(std::move(flow));
  }

  double read_figure(const PairRow& row, std::string_view noun, const std::string& cell) const {
    const bool in_doubt = mark_ == DecimalMark::unknown && cell.find(',') != std::string::npos;
    // Spreadsheets separate with semicolons exactly where the comma is the decimal mark.
    const auto value = stored::parse_local_number(cell, in_doubt ? DecimalMark::comma : mark_);
    const std::string_view problem = !value                             ? "is not a number"
                                     : *value < 0                       ? "is negative"
                                     : *value > largest_imported_figure ? "is impossibly large"
                                     : in_doubt && header_.separator != ';'
                                         ? "may have a decimal or a thousands comma: "
                                           "write it with a decimal point"
                                         : "";
    if (!problem.empty()) {
      fail(row, fmt::format("the {} {} {}", noun, quoted_cell(cell), problem));
    }
    return *value;
  }

  void refuse_if_unusable() const {
    if (bad_rows_ > 0) {
      throw InputError(file_name_, fmt::format("{} cannot be used{}:{}", count_of(bad_rows_, "row"),
                                               bad_rows_ > most_bad_rows_named ? "; the first are" : "", complaints_));
    }
    if (record_.flows.empty()) {
      throw InputError(file_name_, header_.line, "this header has no row with a rate between two endpoints");
    }
  }

  [[noreturn]] void fail(const PairRow& row, std::string_view cause) const {
    throw InputError(file_name_, row.line, cause);
  }

  PairsHeader header_;
  std::string_view file_name_;
  DecimalMark mark_ = DecimalMark::unknown;
  std::unordered_map<std::string, LinkIndex> links_;  // by lower-case name
  std::unordered_map<std::uint64_t, std::size_t> lines_by_pair_;
  std::size_t bad_rows_ = 0;
  std::string complaints_;
  RunRecord record_;
};

}  // namespace

RunRecord read_pairs_csv(const std::filesystem::path& file) {
  return parse_pairs_csv(read_text(file, pairs_limit_bytes), file.string());
}

RunRecord parse_pairs_csv(std::string_view text, std::string_view file_name) {
  const PairsHeader header = stored::find_pairs_header(text, file_name);
  std::vector<PairRow> rows = split_pair_rows(text, header, file_name);
  drop_banners(rows, header);
  return PairsImporter(header, file_name).import(rows);
}

}  // namespace fabric_probe
