#include "probes/phy/hex_dump.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "support/input.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t most_dump_bytes = 65536;
constexpr std::size_t usual_row_bytes = 16;

struct HexRow {
  std::optional<std::size_t> address;
  std::string bytes;
  std::size_t line = 0;
  std::optional<int> page;  // from the heading above it
};

std::vector<std::string_view> hex_words(std::string_view line) {
  constexpr std::string_view separators = " \t,";
  std::vector<std::string_view> words;
  for (std::size_t start = 0; (start = line.find_first_not_of(separators, start)) != std::string_view::npos;) {
    words.push_back(line.substr(start, line.find_first_of(separators, start) - start));
    start += words.back().size();
  }
  return words;
}

/// "11", "0x11", or xxd's "1107".
bool append_hex_word(std::string_view word, std::string& bytes) {
  if (word.starts_with("0x") || word.starts_with("0X")) {
    word.remove_prefix(2);
  }
  if (word.empty() || word.size() % 2 != 0 ||
      word.find_first_not_of("0123456789abcdefABCDEF") != std::string_view::npos) {
    return false;
  }
  for (std::size_t at = 0; at < word.size(); at += 2) {
    bytes.push_back(static_cast<char>(*parse_unsigned(word.substr(at, 2), 16)));
  }
  return true;
}

std::optional<HexRow> hex_row(std::string_view line) {
  const auto words = hex_words(line);
  HexRow row;
  if (words.empty()) {
    return std::nullopt;
  }
  const std::string_view first = words.front();
  const bool bare_address = first.size() >= 6 && first.size() <= 8;
  if (first.ends_with(':') || bare_address) {
    row.address = parse_unsigned(first.substr(0, first.find(':')), 16);
    if (!row.address || *row.address > most_dump_bytes || (words.size() == 1 && !bare_address)) {
      return std::nullopt;
    }
  }
  // A row with an address may end with its bytes as text.
  for (std::size_t index = row.address ? 1 : 0; index < words.size(); ++index) {
    if (row.address && row.bytes.size() >= usual_row_bytes) {
      break;
    }
    if (!append_hex_word(words[index], row.bytes)) {
      return row.address && !row.bytes.empty() ? std::optional(row) : std::nullopt;
    }
  }
  return row.address || row.bytes.size() >= 8 ? std::optional(row) : std::nullopt;
}

/// "Page: 0x11", "Page 11h", "Page: 0x3, Offset: 128".
std::optional<int> page_heading(std::string_view line) {
  const std::string lower = to_lower(trim(line));
  const auto words = lower.starts_with("page") ? hex_words(lower) : std::vector<std::string_view>{};
  const auto page =
      words.size() < 2 ? std::nullopt : parse_unsigned(words[1].substr(0, words[1].find_first_of("h:")), 16);
  return page && *page < 256 ? std::optional(static_cast<int>(*page)) : std::nullopt;
}

std::vector<HexRow> hex_rows(std::string_view text) {
  std::vector<HexRow> rows;
  std::optional<int> page;
  bool repeats = false;  // hexdump prints "*" for rows like the one before
  std::size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    if (const auto heading = page_heading(line)) {
      page = heading;
    } else if (trim(line) == "*") {
      repeats = !rows.empty() && rows.back().address;
    } else if (auto row = hex_row(line)) {
      while (repeats && rows.size() < most_dump_bytes &&
             *rows.back().address + rows.back().bytes.size() < row->address) {
        rows.push_back(rows.back());
        *rows.back().address += rows.back().bytes.size();
      }
      repeats = false;
      row->line = number;
      row->page = page;
      if (!row->bytes.empty()) {
        rows.push_back(std::move(*row));
      }
    }
  }
  return rows;
}

/// Under headings, the addresses may be decimal, so only the order of the rows counts.
ModuleMemory memory_under_headings(const std::vector<HexRow>& rows) {
  ModuleMemory memory;
  for (const HexRow& row : rows) {
    const bool lower = row.page.value_or(0) == 0 && memory.lower.size() < module_page_bytes;
    (lower ? memory.lower : memory.pages[row.page.value_or(0)]) += row.bytes;
  }
  return memory;
}

/// Addresses are page * 256 + offset, so that each later page has only its upper half.
bool has_paged_addresses(const std::vector<HexRow>& rows) {
  const auto on_later_page = [](const HexRow& row) { return row.address >= 2 * module_page_bytes; };
  return std::ranges::any_of(rows, on_later_page) && std::ranges::all_of(rows, [&](const HexRow& row) {
           return row.address && (!on_later_page(row) || *row.address % 256 >= module_page_bytes);
         });
}

void append_in_place(const HexRow& row, std::size_t offset, std::string& bytes, std::string_view source) {
  if (offset != bytes.size()) {
    throw InputError(source, row.line, "truncated or damaged: this row's address does not follow from the row before");
  }
  bytes += row.bytes;
}

}  // namespace

std::optional<ModuleMemory> read_hex_dump(std::string_view text, std::string_view source) {
  std::vector<HexRow> rows = hex_rows(text);
  if (std::ranges::any_of(rows, [](const HexRow& row) { return row.address.has_value(); })) {
    std::erase_if(rows, [](const HexRow& row) { return !row.address; });  // a heading of column numbers
  }
  if (rows.empty() || rows.front().bytes.size() < 4) {
    return std::nullopt;
  }
  if (rows.back().page) {
    return memory_under_headings(rows);
  }
  if (has_paged_addresses(rows)) {
    ModuleMemory memory;
    for (const HexRow& row : rows) {
      append_in_place(
          row, *row.address % module_page_bytes,
          *row.address < module_page_bytes ? memory.lower : memory.pages[static_cast<int>(*row.address / 256)], source);
    }
    return memory;
  }
  std::string bytes;
  for (const HexRow& row : rows) {
    append_in_place(row, row.address.value_or(bytes.size()), bytes, source);
  }
  return split_linear_dump(bytes, source);
}

std::string hex_dump_of(const ModuleMemory& memory) {
  std::string text;
  const auto add = [&](int page, std::size_t start, const std::string& bytes) {
    text += fmt::format("Page: 0x{:02x}", page);
    for (std::size_t at = 0; at < bytes.size(); ++at) {
      text += at % usual_row_bytes == 0 ? fmt::format("\n0x{:04x}:", start + at) : "";
      text += fmt::format(" {:02x}", static_cast<unsigned char>(bytes[at]));
    }
    text += "\n\n";
  };
  add(0, 0, memory.lower);
  for (const auto& [page, bytes] : memory.pages) {
    add(page, module_page_bytes, bytes);
  }
  return text;
}

}  // namespace fabric_probe
