#include "record/stored/pairs_header.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "support/csv_text.hpp"
#include "support/input.hpp"
#include "support/text.hpp"

namespace fabric_probe::stored {
namespace {

using Words = std::span<const std::string_view>;
template <typename... Text>
constexpr auto word_list(Text... words) {
  return std::array<std::string_view, sizeof...(Text)>{words...};
}

constexpr auto source_words = word_list("src", "source", "sender", "from", "client", "origin", "initiator");
constexpr auto destination_words = word_list("dst", "dest", "destination", "receiver", "to", "server", "target");
constexpr auto endpoint_words = word_list("", "host", "hostname", "node", "name", "rank", "endpoint", "id", "ip");
constexpr auto host_words = word_list("node", "host", "hostname", "endpoint", "peer");
constexpr auto host_list_words = word_list("nodes", "hosts", "hostnames", "nodelist", "hostlist", "nodenames", "pair",
                                           "nodepair", "hostpair", "endpoints");
constexpr auto test_words = word_list("test", "testname", "testtype", "benchmark", "collective", "operation", "op");
constexpr auto size_words = word_list("size", "sizebytes", "sizeb", "bytes", "msgsize", "msgbytes", "messagesize",
                                      "messagebytes", "minbytes", "maxbytes");
constexpr auto gpu_count_words = word_list("g", "gpus", "ngpus", "numgpus", "gpucount", "gpuspernode");
constexpr auto rate_words = word_list("bandwidth", "bw", "throughput", "rate", "speed");
constexpr auto latency_words = word_list("lat", "latency");
// A column with one of these gives way to one without.
constexpr auto side_figure_words =
    word_list("peak", "min", "max", "std", "stdev", "stddev", "expected", "link", "line", "p95", "p99", "alg", "algbw");
constexpr std::string_view cell_separators = ",;\t|";
constexpr std::size_t longest_header_bytes = 4096;
constexpr std::size_t most_header_tries = 200'000;  // so that a large file of prose is refused quickly

bool is_ascii_word_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9');
}

/// "BW[MB/sec]" gives BW, MB and sec.
std::vector<std::string_view> heading_words(std::string_view heading) {
  std::vector<std::string_view> words;
  for (auto at = heading.begin(); (at = std::find_if(at, heading.end(), is_ascii_word_letter)) != heading.end();) {
    const auto end = std::find_if_not(at, heading.end(), is_ascii_word_letter);
    words.emplace_back(at, end);
    at = end;
  }
  return words;
}

bool is_one_of(std::string_view word, Words words) {
  return std::ranges::find(words, word) != words.end();
}

bool mentions(std::string_view heading, Words words) {
  return std::ranges::any_of(heading_words(heading), [&](auto word) { return is_one_of(to_lower(word), words); });
}

/// "GPUs per node" gives gpuspernode.
std::string bare_heading(std::string_view heading) {
  std::string name = to_lower(heading);
  std::erase_if(name, [](char letter) { return !is_ascii_word_letter(letter); });
  return name;
}

/// "src", "Source Host", "srcNode" and, with other lists, "node_a".
bool names_endpoint(std::string_view heading, Words words, Words endings = endpoint_words) {
  const std::string name = bare_heading(heading);
  return std::ranges::any_of(words, [&](std::string_view word) {
    return name.starts_with(word) && is_one_of(std::string_view(name).substr(word.size()), endings);
  });
}

/// Bits in what follows the K, M or G. Absent where the letter case leaves bits and bytes in doubt.
std::optional<double> bits_in_unit(std::string_view word, std::string_view rest, bool per_second_follows) {
  const std::string lower = to_lower(rest);
  if (lower == "bps") {
    return rest == "Bps" ? 8 : 1;
  }
  if (rest == "Bs") {  // "Gbs" may be this after a change of case
    return 8;
  }
  if (lower == "b" && per_second_follows && word != "mb" && word != "kb") {
    return rest == "B" || word.size() == 3 ? 8 : 1;
  }
  if (is_one_of(lower, word_list("bit", "bits", "bitps"))) {
    return 1;
  }
  return per_second_follows && is_one_of(lower, word_list("byte", "bytes")) ? std::optional(8) : std::nullopt;
}

bool names_bus_bandwidth(std::string_view heading) {
  const std::string name = bare_heading(heading);
  return name.find("busbw") != std::string::npos || name.find("busbandwidth") != std::string::npos;
}

std::optional<double> gbps_per_unit_of(std::string_view heading) {
  const auto words = heading_words(heading);
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string lower = to_lower(words[at]);
    const std::string_view next = at + 1 < words.size() ? words[at + 1] : "";
    const std::size_t power = std::string_view("kmgt").find(lower.front());
    if (power == std::string_view::npos || (words[at] == "GB" && (next == "S" || next == "SEC"))) {
      continue;  // in capitals throughout, GB/S may once have been Gb/s
    }
    const bool binary = lower.substr(1).starts_with('i');
    const bool per_second = is_one_of(to_lower(next), word_list("s", "sec", "second", "per"));
    if (const auto bits = bits_in_unit(words[at], words[at].substr(binary ? 2 : 1), per_second)) {
      return *bits * std::pow(binary ? 1024.0 : 1000.0, static_cast<double>(power + 1)) / 1e9;
    }
  }
  return names_bus_bandwidth(heading) ? std::optional(8.0) : std::nullopt;  // nccl-tests always prints GB/s
}

double micros_per_unit_of(std::string_view heading) {
  if (mentions(heading, word_list("ns", "nsec", "nanoseconds"))) {
    return 1e-3;
  }
  if (mentions(heading, word_list("ms", "msec", "milliseconds"))) {
    return 1e3;
  }
  const bool has_micro_sign = heading.find("\xB5s") != std::string::npos || heading.find("μs") != std::string::npos;
  return !has_micro_sign && mentions(heading, word_list("s", "sec", "seconds")) ? 1e6 : 1;
}

template <typename Predicate>
std::vector<std::size_t> columns_where(const std::vector<std::string>& cells, Predicate matches) {
  std::vector<std::size_t> found;
  for (std::size_t column = 0; column < cells.size(); ++column) {
    if (matches(cells[column])) {
      found.push_back(column);
    }
  }
  const auto is_side_figure = [&](std::size_t column) { return mentions(cells[column], side_figure_words); };
  if (!std::ranges::all_of(found, is_side_figure)) {
    std::erase_if(found, is_side_figure);
  }
  return found;
}

/// The ways to name a pair's ends, in the order that they are tried.
enum class EndColumns { source_and_destination, first_and_second, host_list };

/// The columns of one line that could play each part in a header.
struct HeaderColumns {
  std::vector<std::size_t> sources;
  std::vector<std::size_t> destinations;
  std::vector<std::size_t> rates;
  std::vector<std::size_t> rates_without_unit;

  HeaderColumns(const std::vector<std::string>& cells, EndColumns ends) {
    const auto columns_naming = [&](Words words, Words endings) {
      return columns_where(cells, [&](auto& cell) { return names_endpoint(cell, words, endings); });
    };
    if (ends == EndColumns::source_and_destination) {
      sources = columns_naming(source_words, endpoint_words);
      destinations = columns_naming(destination_words, endpoint_words);
    } else if (ends == EndColumns::first_and_second) {
      sources = columns_naming(host_words, word_list("1", "a"));
      destinations = columns_naming(host_words, word_list("2", "b"));
    } else {
      sources = destinations = columns_naming(host_list_words, word_list(""));
      // Beside "nodelist", "nodes" is a count.
      const auto is_count = [&](std::size_t column) { return bare_heading(cells[column]) == "nodes"; };
      if (!std::ranges::all_of(sources, is_count)) {
        std::erase_if(sources, is_count);
        destinations = sources;
      }
    }
    rates = columns_where(cells, [](auto& cell) { return gbps_per_unit_of(cell).has_value(); });
    rates_without_unit = columns_where(
        cells, [](auto& cell) { return mentions(cell, rate_words) || mentions(cell, word_list("mb", "gb")); });
  }

  bool has_rate() const { return !rates.empty() || !rates_without_unit.empty(); }
};

std::vector<TestColumn> find_test_columns(const std::vector<std::string>& cells) {
  std::vector<TestColumn> found;
  for (std::size_t column = 0; column < cells.size(); ++column) {
    const std::string name = bare_heading(cells[column]);
    if (is_one_of(name, test_words)) {
      found.push_back({TestColumn::Kind::test, column});
    } else if (is_one_of(name, size_words)) {
      found.push_back({TestColumn::Kind::size, column, name == "bytes"});
    } else if (is_one_of(name, gpu_count_words)) {
      found.push_back({TestColumn::Kind::gpus, column});
    }
  }
  return found;
}

std::optional<PairsHeader> read_as_header(PairsHeader header, EndColumns ends, std::string_view file_name) {
  const std::vector<std::string>& cells = header.cells;
  const HeaderColumns columns(cells, ends);
  const auto& [sources, destinations, rates, unitless] = columns;
  if (sources.empty() || destinations.empty() || !columns.has_rate()) {
    return std::nullopt;
  }
  if (rates.empty()) {
    throw InputError(
        file_name, header.line,
        fmt::format("column \"{}\" has no clear unit: name it gbps, or give one such as Gb/s, MB/s or GB/s",
                    printable(cells[unitless.front()])));
  }
  for (const auto* found : {&sources, &destinations, &rates}) {
    if (found->size() > 1) {
      throw InputError(file_name, header.line,
                       fmt::format(R"(columns "{}" and "{}" mean the same: remove or rename one)",
                                   printable(cells[found->at(0)]), printable(cells[found->at(1)])));
    }
  }
  header.source = sources.front();
  header.destination = destinations.front();
  header.rate = rates.front();
  header.gbps_per_unit = *gbps_per_unit_of(cells[header.rate]);
  header.test_columns = find_test_columns(cells);
  header.ends_have_roles = ends == EndColumns::source_and_destination;
  header.is_bus_bandwidth = names_bus_bandwidth(cells[header.rate]);
  if (const auto found = columns_where(cells, [](auto& cell) { return mentions(cell, latency_words); });
      !found.empty()) {
    header.latency = found.front();
    header.micros_per_unit = micros_per_unit_of(cells[found.front()]);
  }
  return header;
}

bool could_be_header(std::string_view line, Words words) {
  if (line.size() > longest_header_bytes || line.size() < std::string_view("src,dst").size()) {
    return false;
  }
  const std::string lower = to_lower(line);
  return std::ranges::any_of(words, [&](auto word) { return lower.find(word) != std::string::npos; });
}

/// Offers `read` each line that has one of `words`, split by each separator, until it returns a header.
template <typename Reader>
std::optional<PairsHeader> first_header(std::string_view text, Words words, std::string_view separators, Reader read) {
  std::size_t tries_left = most_header_tries;
  for (std::size_t number = 1; !text.empty() && tries_left > 0; ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    for (const char separator : could_be_header(line, words) ? separators : "") {
      if (separator != ' ' && line.find(separator) == std::string_view::npos) {
        continue;
      }
      CsvRows row(line.substr(line.starts_with('#') ? 1 : 0), separator);
      row.next();
      tries_left -= tries_left > 0 ? 1 : 0;
      if (auto header = read(PairsHeader{.line = number, .separator = separator, .cells = row.cells()})) {
        return header;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

bool names_pair_source(std::string_view heading) {
  return names_endpoint(heading, source_words);
}

std::optional<PairsHeader> find_pairs_header(std::string_view text, std::string_view file_name) {
  constexpr auto host_stems = word_list("node", "host", "pair", "endpoint", "peer");
  // Columns set apart by blanks alone are tried last, since a sentence in a banner can pass for such a header.
  for (const std::string_view separators : {cell_separators, std::string_view(" ")}) {
    for (const EndColumns ends :
         {EndColumns::source_and_destination, EndColumns::first_and_second, EndColumns::host_list}) {
      const Words words = ends == EndColumns::source_and_destination ? Words(source_words) : Words(host_stems);
      if (auto header = first_header(text, words, separators, [&](PairsHeader line) {
            // "16 nodes, 400 Gb/s" is a banner: a header has no figure in it.
            const bool has_figure = std::ranges::any_of(line.cells, [](const std::string& cell) {
              return std::ranges::any_of(heading_words(cell), [](auto word) { return parse_unsigned(word) > 2U; });
            });
            return ends == EndColumns::host_list && has_figure ? std::nullopt
                                                               : read_as_header(std::move(line), ends, file_name);
          })) {
        return header;
      }
    }
  }
  return std::nullopt;
}

void refuse_headerless_pairs(std::string_view text, std::string_view file_name) {
  constexpr std::size_t bytes_searched = std::size_t{1} << 16;
  const auto name_missing_column = [&](const PairsHeader& line) -> std::optional<PairsHeader> {
    const HeaderColumns columns(line.cells, EndColumns::source_and_destination);
    const bool has_source = !columns.sources.empty();
    const bool has_destination = !columns.destinations.empty();
    const bool has_both_ends = (has_source && has_destination) ||
                               !HeaderColumns(line.cells, EndColumns::host_list).sources.empty() ||
                               !HeaderColumns(line.cells, EndColumns::first_and_second).destinations.empty();
    const std::string_view missing = !columns.has_rate() ? (has_both_ends ? "rate, such as gbps" : "")
                                     : has_source        ? "destination, such as dst"
                                     : has_destination   ? "source, such as src"
                                     : !columns.rates.empty() && line.cells.size() > 2
                                         ? "hosts, such as src and dst, or nodes"
                                         : "";
    if (!missing.empty()) {
      throw InputError(file_name, line.line, fmt::format("this header has no column for the {}", missing));
    }
    return std::nullopt;
  };
  first_header(text.substr(0, bytes_searched), word_list(""), cell_separators, name_missing_column);
  throw InputError(file_name, 1,
                   "no line is a header that names the columns, such as src,dst,gbps, and it is not the output of "
                   "nccl-tests or perftest");
}

}  // namespace fabric_probe::stored
