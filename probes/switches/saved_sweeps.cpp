#include "probes/switches/saved_sweeps.hpp"

#include "probes/switches/sweep_formats.hpp"
#include "support/text.hpp"
#include "topology/maps/link_info.hpp"
#include "topology/maps/map_text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t saved_sweep_limit_bytes = 512 * mebibyte;
constexpr std::size_t most_lines_above_a_sweep = 10'000;

/// The first line that belongs to a format decides; banners, prompts and warnings may stand above it.
SavedSweeps parse_sweeps_by_content(std::string_view text, std::string_view file_name) {
  for (MapLines lines(text, file_name); lines.next() && lines.number() <= most_lines_above_a_sweep;) {
    const std::string_view line = lines.text();
    if (is_query_errors_line(line)) {
      return {parse_query_errors(text, file_name)};
    }
    if (is_link_info_line(line)) {
      return {parse_link_info(text, file_name)};
    }
    if (is_diagnet_database_line(line)) {
      return parse_diagnet_database(text, file_name);
    }
    if (const auto separator = port_table_separator(line)) {
      return parse_port_table(text, *separator, file_name);
    }
  }
  throw InputError(file_name, trim(text).empty()
                                  ? "is empty, where a reading of switch ports was expected"
                                  : "is not a reading of switch ports that can be read: give the output of "
                                    "ibqueryerrors or iblinkinfo, ibdiagnet2.db_csv, or a CSV file with columns for "
                                    "the switch, the port, and error counters or bit error rates");
}

}  // namespace

SavedSweeps parse_saved_sweeps(std::string_view text, std::string_view file_name) {
  SavedSweeps saved = parse_sweeps_by_content(text, file_name);
  if (saved.latest.nodes.empty() && saved.latest.ports_checked == 0) {
    throw InputError(file_name, "lists no port");
  }
  saved.latest.file = file_name;
  if (saved.earlier) {
    saved.earlier->file = file_name;
    saved.earlier->moment = Moment::start;
  }
  return saved;
}

SavedSweeps read_saved_sweeps(const std::filesystem::path& file) {
  return parse_saved_sweeps(read_text(file, saved_sweep_limit_bytes), file.string());
}

}  // namespace fabric_probe
