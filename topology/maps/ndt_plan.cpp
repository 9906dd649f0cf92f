// UFM's network design topology (NDT): a row for each cable.
//
//   #StartDevice,StartPort,EndDevice,EndPort,LinkType
//   n01,n01 ibp11s0f0,leaf1,Port 1,Data
//   leaf1,Port 21,spine1,Port 3,Data

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "support/csv_text.hpp"
#include "topology/maps/formats.hpp"
#include "topology/maps/map_text.hpp"
#include "topology/maps/plan_cells.hpp"

namespace fabric_probe {
namespace {

using NdtColumns = std::array<std::size_t, 4>;

std::optional<NdtColumns> ndt_columns_in(const std::vector<std::string>& cells) {
  constexpr std::array titles{"startdevice", "startport", "enddevice", "endport"};
  NdtColumns columns{};
  for (std::size_t index = 0; index < titles.size(); ++index) {
    const auto found = std::ranges::find_if(cells, [&](const std::string& cell) {
      const std::string letters = title_letters(cell);
      return letters == titles.at(index) || letters == std::string("fields") + titles.at(index);
    });
    if (found == cells.end()) {
      return std::nullopt;
    }
    columns.at(index) = static_cast<std::size_t>(found - cells.begin());
  }
  return columns;
}

}  // namespace

std::optional<char> ndt_plan_separator(std::string_view line) {
  for (const char separator : {',', ';', '\t'}) {
    if (CsvRows rows(line.substr(0, longest_plan_header), separator); rows.next() && ndt_columns_in(rows.cells())) {
      return separator;
    }
  }
  return std::nullopt;
}

void read_ndt_plan(std::string_view text, char separator, MapFile& file) {
  std::optional<NdtColumns> columns;
  std::vector<std::string> titles;
  std::vector<PlannedEdge> edges;
  const auto unterminated_line = text.ends_with('\n') ? 0 : std::ranges::count(text, '\n') + 1;
  for (CsvRows rows(text, separator); rows.next();) {
    const std::vector<std::string>& cells = rows.cells();
    if (!columns) {
      columns = ndt_columns_in(cells);
      titles = cells;
      continue;
    }
    const bool is_cut = std::cmp_equal(rows.line(), unterminated_line) && cells.size() < titles.size() &&
                        !cells.front().empty() && !cells.front().starts_with('#');
    if (!is_cut && (is_plan_remark(cells) || cells == titles)) {
      continue;
    }
    if (is_cut || cells.size() <= std::ranges::max(*columns)) {
      throw InputError(file.name, rows.line(),
                       "the plan is truncated or damaged: this row has fewer cells than the header");
    }
    if (std::ranges::any_of(*columns, [&](std::size_t column) { return cells[column].size() > longest_map_name; })) {
      throw InputError(file.name, rows.line(), fmt::format("a cell is longer than {} characters", longest_map_name));
    }
    const auto [start_device, start_port, end_device, end_port] = *columns;
    if (!cells[start_device].empty() && !cells[end_device].empty()) {  // or the port is listed as disconnected
      edges.push_back({{cells[start_device], cells[start_port]},
                       {cells[end_device], cells[end_port]},
                       plan_labels(titles, cells, {columns->begin(), columns->end()})});
    }
  }
  file.map = map_of_edges(std::move(edges));
}

}  // namespace fabric_probe
