#include "reports/link_tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "record/pairs_csv.hpp"
#include "reports/columns.hpp"
#include "reports/link_lines.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

using FigureColumns = std::vector<const FigureColumn*>;
using LinkLines = std::span<const LinkLine>;

constexpr std::size_t most_sizes_in_a_grid = 10;

std::optional<double> worst_on_line(const LinkLine& line, const FigureColumn& column) {
  std::optional<double> worst;
  for (const LinkResult* link : line.links) {
    worst = worse_figure(column.kind, worst, column.read(*link));
  }
  return worst;
}

bool line_has_any(const LinkLine& line, const FigureColumns& figures) {
  return std::ranges::any_of(figures, [&](const auto* column) { return worst_on_line(line, *column).has_value(); });
}

void add_figure_headings(std::vector<GridColumn>& headings, const FigureColumns& figures) {
  for (const FigureColumn* column : figures) {
    headings.push_back({std::string(column->heading), true});
  }
}

void add_figure_cells(GridRow& row, const LinkLine& line, const FigureColumns& figures) {
  for (const FigureColumn* column : figures) {
    row.push_back({figure_text(column->kind, worst_on_line(line, *column))});
  }
}

std::string port_speed_text(const LinkLine& line) {
  std::optional<double> slowest;
  for (const LinkResult* link : line.links) {
    if (link->port_rate) {
      slowest = worse_figure(FigureKind::rate, slowest, link->port_rate->value);
    }
  }
  return slowest ? fmt::format("{:g}G", *slowest) : "-";
}

void write_main_grid(TerminalText& terminal, LinkLines lines, Source source) {
  const FigureColumns figures{&columns::tx, &columns::rx,
                              has_tail_latency(source) ? &columns::latency_p99 : &columns::latency_p50,
                              &columns::retries};
  std::vector<GridColumn> headings{{"link"}, {"switch port"}, {"speed", true}};
  add_figure_headings(headings, figures);
  headings.push_back({"status"});
  std::vector<GridRow> rows;
  for (const LinkLine& line : lines) {
    const LinkResult& link = line.first();
    GridRow row{{line.label()}, {line.folded() ? "" : link.switch_port.value_or("-")}, {port_speed_text(line)}};
    add_figure_cells(row, line, figures);
    row.push_back({std::string(name_of(link.status)), status_ink(link.status)});
    rows.push_back(std::move(row));
  }
  terminal.blank_line();
  terminal.grid(headings, std::move(rows));
}

void write_titled_grid(TerminalText& terminal, const std::string& title, const std::vector<GridColumn>& headings,
                       std::vector<GridRow> rows) {
  if (!rows.empty()) {
    terminal.blank_line();
    terminal.line({{title, Ink::bold}});
    terminal.grid(headings, std::move(rows));
  }
}

void write_gpu_grid(TerminalText& terminal, LinkLines lines) {
  const FigureColumns figures{&columns::gpu_tx, &columns::gpu_rx, &columns::gpu_latency_p99};
  if (std::ranges::none_of(lines, [&](const LinkLine& line) { return line_has_any(line, figures); })) {
    return;
  }
  std::vector<GridColumn> headings{{"link"}, {"GPU"}};
  add_figure_headings(headings, figures);
  std::vector<GridRow> rows;
  const auto add_row = [&](const LinkLine& line, const std::string& gpus, const LinkLine& figures_from) {
    add_figure_cells(rows.emplace_back(GridRow{{line.label()}, {gpus}}), figures_from, figures);
  };
  for (const LinkLine& line : lines) {
    if (!line.folded()) {
      for (const GpuResult& gpu : line.first().gpus) {
        const LinkResult with_one_gpu{.gpus = {gpu}};
        add_row(line, to_text(gpu.pci), {{&with_one_gpu}});
      }
      continue;
    }
    std::size_t measured = 0;
    for (const LinkResult* link : line.links) {
      measured += std::ranges::count_if(link->gpus, [](const GpuResult& gpu) { return gpu.tx || gpu.rx; });
    }
    if (measured > 0) {
      add_row(line, count_of(measured, "GPU"), line);
    }
  }
  write_titled_grid(terminal, "From and to GPU memory", headings, std::move(rows));
}

void write_further_grid(TerminalText& terminal, LinkLines lines) {
  FigureColumns figures{&columns::loopback, &columns::duplex_tx, &columns::incast_rx, &columns::bit_error_bound};
  std::erase_if(figures, [&](const FigureColumn* column) {
    return std::ranges::none_of(lines, [&](const LinkLine& line) { return line_has_any(line, {column}); });
  });
  std::vector<GridColumn> headings{{"link"}};
  add_figure_headings(headings, figures);
  std::vector<GridRow> rows;
  for (const LinkLine& line : lines) {
    if (line_has_any(line, figures)) {
      add_figure_cells(rows.emplace_back(GridRow{{line.label()}}), line, figures);
    }
  }
  const bool has_loopback = !figures.empty() && figures.front() == &columns::loopback;
  write_titled_grid(terminal, has_loopback ? "Further figures (loopback crosses no cable)" : "Further figures",
                    headings, std::move(rows));
}

std::string message_size_text(std::uint32_t bytes) {
  if (bytes == 0 || bytes % 1024 != 0) {
    return fmt::format("{} B", bytes);
  }
  return bytes % (1 << 20) == 0 ? fmt::format("{} MiB", bytes >> 20) : fmt::format("{} KiB", bytes >> 10);
}

void write_size_grid(TerminalText& terminal, LinkLines lines, std::span<const std::uint32_t> sizes) {
  std::vector<GridColumn> headings{{"link"}};
  for (const std::uint32_t bytes : sizes) {
    headings.push_back({message_size_text(bytes), true});
  }
  std::vector<GridRow> rows;
  for (const LinkLine& line : lines) {
    std::map<std::uint32_t, std::optional<double>> slowest;
    for (const LinkResult* link : line.links) {
      for (const SizeResult& size : link->by_size) {
        slowest[size.message_bytes] = worse_figure(FigureKind::rate, slowest[size.message_bytes], size.rate.value);
      }
    }
    if (!slowest.empty()) {
      GridRow& row = rows.emplace_back(GridRow{{line.label()}});
      for (const std::uint32_t bytes : sizes) {
        row.push_back({figure_text(FigureKind::rate, slowest[bytes])});
      }
    }
  }
  write_titled_grid(terminal, "tx Gb/s by message size", headings, std::move(rows));
}

void write_size_grids(TerminalText& terminal, LinkLines lines, const RunResult& result) {
  std::set<std::uint32_t> distinct;
  for (const LinkResult& link : result.links) {
    for (const SizeResult& size : link.by_size) {
      distinct.insert(size.message_bytes);
    }
  }
  const std::vector<std::uint32_t> sizes(distinct.begin(), distinct.end());
  for (std::size_t first = 0; first < sizes.size(); first += most_sizes_in_a_grid) {
    const std::size_t count = std::min(most_sizes_in_a_grid, sizes.size() - first);
    write_size_grid(terminal, lines, std::span(sizes).subspan(first, count));
  }
}

}  // namespace

Ink status_ink(LinkStatus status) {
  if (status == LinkStatus::ok) {
    return Ink::green;
  }
  return status >= LinkStatus::degraded ? Ink::red : Ink::yellow;
}

void write_link_tables(TerminalText& terminal, const RunResult& result, std::span<const LinkLine> lines) {
  if (lines.empty()) {
    return;
  }
  write_main_grid(terminal, lines, result.source);
  if (std::ranges::any_of(lines, &LinkLine::folded)) {
    terminal.line({{"(A line for several links shows the worst of each figure; --all lists them.)"}});
  }
  write_gpu_grid(terminal, lines);
  write_further_grid(terminal, lines);
  write_size_grids(terminal, lines, result);
}

}  // namespace fabric_probe
