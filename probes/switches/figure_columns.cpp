#include <algorithm>
#include <array>

#include "probes/switches/sweep_formats.hpp"
#include "support/csv_text.hpp"
#include "support/text.hpp"
#include "topology/maps/plan_cells.hpp"

namespace fabric_probe {
namespace {

/// ibdiagnet's mark for a counter that a port lacks.
constexpr std::uint64_t unsupported_count = UINT64_MAX - 1;

bool is_among_titles(std::string_view titles, const std::string& letters) {
  return titles.find(" " + letters + " ") != std::string_view::npos;
}

bool is_marked_missing(std::string_view cell) {
  return cell.empty() || is_among_titles(" n/a na nan null none err - -1 ", to_lower(cell));
}

std::optional<double> parse_table_number(std::string_view cell) {
  return parse_local_number(cell, decimal_mark_of(cell));
}

}  // namespace

std::optional<std::size_t> column_titled(std::span<const std::string> titles, std::string_view wanted) {
  for (const std::string_view letters : split(trim(wanted), ' ')) {
    const auto found = std::ranges::find(titles, letters, title_letters);
    if (found != titles.end()) {
      return static_cast<std::size_t>(found - titles.begin());
    }
  }
  return std::nullopt;
}

std::optional<TitledCount> count_titled(std::string_view title) {
  static constexpr auto spellings = std::to_array<std::pair<TitledCount, std::string_view>>({
      {{&PortCounts::symbol_errors}, " symbolerror symbolerrors physymbolerrors dot3hcstatssymbolerrors "},
      {{&PortCounts::receive_errors},
       " portrcverrors rcverrors ifinerrors inerrors rxerr rxerrors fcserrors infcserrors crcerrors "
       "dot3hcstatsfcserrors dot3statsfcserrors "},
      {{&PortCounts::integrity_errors}, " locallinkintegrityerrors "},
      {{&PortCounts::uncorrectable_blocks}, " portfecuncorrectableblock fecuncorrectableblocks fecuncorr "},
      {{&PortCounts::corrected_blocks}, " portfeccorrectableblock feccorrectedblocks feccorr "},
      {{&PortCounts::link_recoveries}, " linkerrorrecovery "},
      {{&PortCounts::link_downs}, " linkdowned linkdown linkdownib linkdowns "},
      {{&PortCounts::transmit_discards}, " portxmitdiscards "},
      {{&PortCounts::sent_bytes, 4}, " portxmitdata "},
      {{&PortCounts::received_bytes, 4}, " portrcvdata "},
      {{&PortCounts::sent_bytes}, " ifhcoutoctets txbytes "},
      {{&PortCounts::received_bytes}, " ifhcinoctets rxbytes "},
      {{&PortCounts::sent_packets}, " portxmitpkts portxmitpackets ifhcoutucastpkts txok txpackets "},
      {{&PortCounts::received_packets}, " portrcvpkts portrcvpackets ifhcinucastpkts rxok rxpackets "},
  });
  std::string letters = title_letters(title);
  for (const std::string_view suffix : {"extended", "ext", "counter"}) {
    letters.resize(letters.size() - (letters.ends_with(suffix) ? suffix.size() : 0));
  }
  const auto* const found =
      std::ranges::find_if(spellings, [&](const auto& entry) { return is_among_titles(entry.second, letters); });
  return found == spellings.end() ? std::nullopt : std::optional(found->first);
}

std::optional<std::uint64_t> parse_table_count(std::string_view cell) {
  if (const auto whole = parse_unsigned(cell, to_lower(cell.substr(0, 2)) == "0x" ? 16 : 10)) {
    return whole;
  }
  // A count is whole, so "1.234" and "1,234" are both in thousands.
  const DecimalMark shown = decimal_mark_of(cell);
  const DecimalMark by_grouping = cell.find('.') == std::string_view::npos ? DecimalMark::point : DecimalMark::comma;
  const auto number = parse_local_number(cell, shown == DecimalMark::unknown ? by_grouping : shown);
  return number >= 0 && number < 1.8e19 ? std::optional(static_cast<std::uint64_t>(*number)) : std::nullopt;
}

FigureColumns::FigureColumns(std::span<const std::string> titles) {
  for (std::size_t column = 0; column < titles.size(); ++column) {
    if (const auto count = count_titled(titles[column])) {
      counts_.emplace_back(column, *count);
    }
  }
  for (const auto& [member, wanted] : {std::pair(&SweptPort::raw_ber, "rawber totalrawber prefecber fecpreber"),
                                       std::pair(&SweptPort::effective_ber, "effectiveber postfecber fecpostber"),
                                       std::pair(&SweptPort::symbol_ber, "symbolber")}) {
    if (const auto column = column_titled(titles, wanted)) {
      error_rates_.emplace_back(*column, member);
    }
  }
}

bool FigureColumns::holds_errors() const {
  constexpr std::array traffic{&PortCounts::sent_bytes, &PortCounts::received_bytes, &PortCounts::sent_packets,
                               &PortCounts::received_packets};
  return !error_rates_.empty() || std::ranges::any_of(counts_, [&](const auto& count) {
    return !std::ranges::count(traffic, count.second.member);
  });
}

std::optional<std::size_t> FigureColumns::read(std::span<const std::string> cells, SweptPort& port) const {
  for (const auto& [column, count] : counts_) {
    const auto value = parse_table_count(cells[column]);
    if (!value && !is_marked_missing(cells[column])) {
      return column;
    }
    if (value && *value != unsupported_count) {  // of a narrow and a wide column, the wide one has got further
      port.counts.*count.member = std::max(port.counts.*count.member, std::optional(*value * count.unit));
    }
  }
  for (const auto& [column, member] : error_rates_) {
    const auto rate = parse_table_number(cells[column]);
    if (rate >= 0 && rate <= 1) {
      port.*member = rate;
    } else if (!is_marked_missing(cells[column])) {
      return column;
    }
  }
  return std::nullopt;
}

}  // namespace fabric_probe
