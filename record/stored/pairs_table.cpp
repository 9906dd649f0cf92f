#include "record/stored/pairs_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "record/stored/pairs_tests.hpp"
#include "support/csv_text.hpp"
#include "support/hostlist.hpp"
#include "support/input.hpp"
#include "support/text.hpp"

namespace fabric_probe::stored {
namespace {

constexpr std::size_t pairs_limit_rows = 2'000'000;
constexpr std::size_t most_bad_rows_named = 10;
constexpr double largest_imported_figure = 1e12;
constexpr std::size_t fewest_rows_of_a_test = 3;  // on average; fewer, and the column only labels its rows
constexpr auto unmeasured_words =
    std::to_array<std::string_view>({"n/a", "#n/a", "na", "-", "--", "null", "none", "skip", "skipped"});
constexpr auto failure_words = std::to_array<std::string_view>({"fail", "failed", "error", "timeout"});

/// A line with a separator in it: a pair, or a banner that happens to have one.
struct PairRow {
  std::size_t line = 0;
  std::size_t cell_count = 0;
  std::size_t filled_cell_count = 0;  // up to the last that is not empty
  std::string source;
  std::string destination;
  std::string rate;
  std::string latency;
  std::vector<std::string> test_cells;  // one for each of the header's test columns
  std::string host_list_problem;
  bool has_many_hosts = false;
  bool has_arrow = false;  // "a->b"
};

/// Takes "n[01,03]", "a,b", "a b", "(a, b)", "a<->b" and "a->b" from `source` to the row's two ends.
void split_host_list(PairRow& row) {
  std::string list = row.source;
  for (const std::string_view arrow : {"<->", "<=>", "->"}) {
    if (const std::size_t at = list.find(arrow); at != std::string::npos) {
      list.replace(at, arrow.size(), ",");
      row.has_arrow = arrow == "->";
    }
  }
  if (list.size() > 1 && list.front() == '[' && list.back() == ']' && list.find(']') + 1 == list.size()) {
    list = list.substr(1, list.size() - 2);
  }
  std::erase_if(list, [](char letter) { return std::string_view("()'\"").find(letter) != std::string_view::npos; });
  std::ranges::replace_if(
      list, [](char letter) { return std::string_view(" ;|+").find(letter) != std::string_view::npos; }, ',');
  try {
    const std::vector<std::string> hosts = HostlistExpander(2).expand(list);
    row.source = hosts.empty() ? "" : hosts.front();
    row.destination = hosts.empty() ? "" : hosts.back();
  } catch (const TooManyNames&) {
    row.has_many_hosts = true;
  } catch (const HostlistError& error) {
    row.host_list_problem = error.what();
  }
}

std::string quoted_cell(std::string_view cell) {
  constexpr std::size_t most_bytes = 60;
  return fmt::format("\"{}{}\"", printable(cell.substr(0, most_bytes)), cell.size() > most_bytes ? "..." : "");
}

std::vector<PairRow> split_pair_rows(std::string_view text, const PairsHeader& header, std::string_view file_name) {
  std::vector<PairRow> rows;
  for (CsvRows csv(text, header.separator); csv.next();) {
    const std::vector<std::string>& cells = csv.cells();
    const auto is_filled = [](const std::string& cell) { return !cell.empty(); };
    if (header.lists_both_hosts() && to_lower(cells.front()) == "total") {
      continue;
    }
    // A failed pair of a two-column summary has only its hosts.
    const bool is_bare_pair =
        header.lists_both_hosts() && cells.size() == header.cells.size() && header.separator != ' ';
    if (csv.line() == header.line || std::ranges::count_if(cells, is_filled) < (is_bare_pair ? 1 : 2) ||
        cells.front().starts_with('#') || cells == header.cells) {
      continue;
    }
    if (rows.size() == pairs_limit_rows) {
      throw InputError(file_name, csv.line(), fmt::format("more than the limit of {} rows", pairs_limit_rows));
    }
    const auto cell = [&](std::size_t column) { return column < cells.size() ? cells[column] : ""; };
    const auto filled = static_cast<std::size_t>(cells.rend() - std::find_if(cells.rbegin(), cells.rend(), is_filled));
    rows.push_back({csv.line(), cells.size(), filled, cell(header.source), cell(header.destination), cell(header.rate),
                    header.latency ? cell(*header.latency) : ""});
    for (const TestColumn& test : header.test_columns) {
      rows.back().test_cells.push_back(cell(test.column));
    }
    if (header.lists_both_hosts()) {
      split_host_list(rows.back());
    }
  }
  return rows;
}

/// Keeps every line that may be a pair, however damaged, so that it is named and not silently lost.
void drop_banners(std::vector<PairRow>& rows, const PairsHeader& header) {
  const auto has_both_ends = [](const PairRow& row) { return !row.source.empty() && !row.destination.empty(); };
  const auto has_number = [](const PairRow& row) {
    return parse_local_number(row.rate, decimal_mark_of(row.rate)).has_value();
  };
  std::unordered_set<std::string> endpoints;
  for (const PairRow& row : rows) {
    if (row.line > header.line && has_both_ends(row) && has_number(row) && !row.has_many_hosts) {
      endpoints.insert({row.source, row.destination});
    }
  }
  std::erase_if(rows, [&](const PairRow& row) {
    if (endpoints.contains(row.source) || (row.source.empty() && endpoints.contains(row.destination))) {
      return false;
    }
    if (header.lists_both_hosts() && has_number(row)) {
      return false;
    }
    // Without a figure, two words are a pair only where one of them is a known host or both are numbered.
    if (header.lists_both_hosts() && !endpoints.contains(row.destination)) {
      const auto is_numbered = [](const std::string& name) {
        return name.find_first_of("0123456789") != std::string::npos;
      };
      return row.has_many_hosts || row.line < header.line || !is_numbered(row.source) || !is_numbered(row.destination);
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
    ++votes[decimal_mark_of(row.rate)];
    ++votes[decimal_mark_of(row.latency)];
  }
  if (votes[DecimalMark::comma] > votes[DecimalMark::point]) {
    return DecimalMark::comma;
  }
  return votes[DecimalMark::point] > 0 ? DecimalMark::point : DecimalMark::unknown;
}

/// A column divides the table into tests where a pair recurs under two of its values, or each value has several rows.
bool divides_into_tests(const std::vector<PairRow>& rows, std::size_t index, const TestColumn& column) {
  std::unordered_map<std::string, std::string_view> values_by_pair;
  std::unordered_set<std::string_view> values;
  for (const PairRow& row : rows) {
    const std::string_view value = row.test_cells[index];
    values.insert(value);
    if (values_by_pair.try_emplace(to_lower(row.source + '\n' + row.destination), value).first->second != value) {
      return true;
    }
  }
  return values.size() == 1 || (!column.may_be_a_result && values.size() * fewest_rows_of_a_test <= rows.size());
}

class PairsImporter {
 public:
  PairsImporter(PairsHeader header, std::string_view file_name)
      : header_(std::move(header)), file_name_(file_name), tests_(file_name) {}

  PairResults import(const std::vector<PairRow>& rows) {
    mark_ = table_decimal_mark(rows);
    for (std::size_t index = 0; index < header_.test_columns.size(); ++index) {
      if (divides_into_tests(rows, index, header_.test_columns[index])) {
        dividing_columns_.push_back(index);
      }
    }
    std::size_t rows_of_many_hosts = 0;
    for (const PairRow& row : rows) {
      if (row.has_many_hosts) {
        ++rows_of_many_hosts;
        continue;
      }
      if (header_.lists_both_hosts() && !row.source.empty() && row.source == row.destination &&
          row.host_list_problem.empty()) {
        continue;  // a run on one node
      }
      const std::size_t test = tests_.test_of(setup_of(row));
      try {
        add_flow(test, row);
      } catch (const InputError& error) {
        if (++bad_rows_ <= most_bad_rows_named) {
          complaints_ += fmt::format("{} {}", bad_rows_ == 1 ? "" : ";", error.what());
        }
      }
    }
    refuse_if_unusable();
    PairResults results = std::move(tests_).finish();
    if (rows_of_many_hosts > 0) {
      results.not_covered.push_back(
          {count_of(rows_of_many_hosts, "row") + " with more than two hosts", "only pairs are judged"});
    }
    return results;
  }

 private:
  TestSetup setup_of(const PairRow& row) const {
    TestSetup setup;
    for (const std::size_t index : dividing_columns_) {
      const TestColumn::Kind kind = header_.test_columns[index].kind;
      const std::string& cell = row.test_cells[index];
      if (kind == TestColumn::Kind::size) {
        setup.add_size(cell);
      } else {
        std::string& part = kind == TestColumn::Kind::test ? setup.test : setup.gpus;
        part += (part.empty() || cell.empty() ? "" : " ") + cell;
      }
    }
    return setup;
  }

  Directedness directedness_of(const PairRow& row) const {
    if (header_.is_bus_bandwidth || std::ranges::any_of(row.test_cells, names_a_collective)) {
      return Directedness::undirected;
    }
    return row.has_arrow             ? Directedness::directed
           : header_.ends_have_roles ? Directedness::unstated
                                     : Directedness::undirected;
  }

  void check_shape(const PairRow& row) const {
    if (names_pair_source(row.source) && !parse_local_number(row.rate, mark_)) {
      fail(row, fmt::format("a second header, unlike the one on line {}", header_.line));
    }
    if (row.cell_count <= header_.rate || row.filled_cell_count > header_.cells.size()) {
      fail(row, fmt::format("has {}, and the header on line {} has {}", count_of(row.filled_cell_count, "column"),
                            header_.line, header_.cells.size()));
    }
    if (!row.host_list_problem.empty()) {
      fail(row, fmt::format("{} is not a list of hosts: {}", quoted_cell(row.source), row.host_list_problem));
    }
    if (row.source.empty() || row.destination.empty()) {
      fail(row, header_.lists_both_hosts()
                    ? "the hosts are missing"
                    : fmt::format("the {} is missing", row.source.empty() ? "source" : "destination"));
    }
  }

  void add_flow(std::size_t test, const PairRow& row) {
    check_shape(row);
    FlowSample flow = tests_.flow_between(test, row.source, row.destination);
    const std::string word = to_lower(row.rate);
    // A matrix leaves out what was not run. A summary of logs has a row for each run, and no rate where it failed.
    const bool is_summary = header_.lists_both_hosts() || header_.is_bus_bandwidth;
    if (flow.plan.sender == flow.plan.receiver || std::ranges::count(unmeasured_words, word) > 0 ||
        (word.empty() && !is_summary)) {
      return;
    }
    const bool failed = word.empty() || std::ranges::count(failure_words, word) > 0;
    const Gbps rate{failed ? 0 : read_figure(row, "rate", row.rate) * header_.gbps_per_unit};
    const auto [earlier, is_new] = lines_by_pair_[test].try_emplace(
        std::uint64_t{flow.plan.sender.link} << 32 | flow.plan.receiver.link, row.line);
    if (!is_new) {
      fail(row, fmt::format("duplicate of line {}: both give {} to {}", earlier->second, quoted_cell(row.source),
                            quoted_cell(row.destination)));
    }
    if (rate.value == 0) {
      flow.failure = unanswered(fmt::format("line {} gives {}", row.line, failed ? "no rate" : "a rate of 0"));
    } else {
      flow.measured.throughput = {.rate = rate, .worst_window = rate};
      const bool has_latency = !row.latency.empty() && std::ranges::count(unmeasured_words, to_lower(row.latency)) == 0;
      const Micros latency{has_latency ? read_figure(row, "latency", row.latency) * header_.micros_per_unit : 0};
      if (latency.count() > 0) {
        flow.measured.latency = {latency, latency, latency};
      }
    }
    tests_.add(test, std::move(flow), directedness_of(row));
  }

  double read_figure(const PairRow& row, std::string_view noun, const std::string& cell) const {
    const bool in_doubt = mark_ == DecimalMark::unknown && cell.find(',') != std::string::npos;
    // Spreadsheets separate with semicolons exactly where the comma is the decimal mark.
    const auto value = parse_local_number(cell, in_doubt ? DecimalMark::comma : mark_);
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
    if (lines_by_pair_.empty()) {
      throw InputError(file_name_, header_.line, "this header has no row with a rate between two endpoints");
    }
  }

  [[noreturn]] void fail(const PairRow& row, std::string_view cause) const {
    throw InputError(file_name_, row.line, cause);
  }

  PairsHeader header_;
  std::string_view file_name_;
  DecimalMark mark_ = DecimalMark::unknown;
  PairTestsBuilder tests_;
  std::vector<std::size_t> dividing_columns_;  // into the header's test columns
  std::map<std::size_t, std::unordered_map<std::uint64_t, std::size_t>> lines_by_pair_;  // for each test
  std::size_t bad_rows_ = 0;
  std::string complaints_;
};

}  // namespace

PairResults parse_pairs_table(std::string_view text, const PairsHeader& header, std::string_view file_name) {
  std::vector<PairRow> rows = split_pair_rows(text, header, file_name);
  drop_banners(rows, header);
  // A list that names one host throughout is a count of nodes, or names joined in some other way.
  const auto is_pair = [](const PairRow& row) { return row.source != row.destination; };
  if (header.lists_both_hosts() && !rows.empty() && std::ranges::none_of(rows, is_pair)) {
    throw InputError(file_name, rows.front().line,
                     fmt::format("column {} has {}, not two hosts such as n[01,02] or \"n01 n02\"",
                                 quoted_cell(header.cells[header.source]), quoted_cell(rows.front().source)));
  }
  return PairsImporter(header, file_name).import(rows);
}

}  // namespace fabric_probe::stored
