#include "probes/phy/saved_reading.hpp"

#include <algorithm>

#include "probes/phy/ethtool_text.hpp"
#include "probes/phy/hex_dump.hpp"
#include "probes/phy/mlxlink_output.hpp"
#include "probes/phy/port_sections.hpp"
#include "support/colour_codes.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

SavedPort port_of_memory(const ModuleMemory& memory, std::string_view source) {
  SavedPort port;
  decode_module_memory(memory, source, port.reading);
  port.format = std::string(module_standard(memory, source)) + " EEPROM";
  return port;
}

/// Every module's identifier is a control character, and text has no two zero bytes in a row, even as UTF-16.
bool is_binary_dump(std::string_view bytes) {
  constexpr unsigned char last_identifier = 0x20;
  return static_cast<unsigned char>(bytes.front()) <= last_identifier &&
         bytes.find(std::string_view("\0\0", 2)) != std::string_view::npos;
}

/// Where the file holds only a tool's complaint, that is the cause.
[[noreturn]] void refuse_saved_reading(const LabelledLines& lines) {
  for (const LabelledLine& line : lines.all()) {
    if (is_tool_complaint(line.label)) {
      lines.fail("the tool reported: " + (line.label + (line.value.empty() ? "" : ": " + line.value)).substr(0, 200));
    }
  }
  lines.fail("not recognised: expected the output of `mlxlink -m -c`, `ethtool -m` or `ethtool -S`, or an EEPROM dump");
}

ModuleMemory read_page_folder(const std::filesystem::path& folder) {
  ModuleMemory memory;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string name = to_lower(entry.path().filename().string());
    if (!name.ends_with(".bin") || !entry.is_regular_file(error)) {
      continue;
    }
    if (name == "lower.bin") {
      memory.lower = read_bytes(entry.path(), module_page_bytes);
    } else if (name.starts_with("page")) {
      const auto page = parse_unsigned(std::string_view(name).substr(4, name.find_first_of("h.") - 4), 16);
      if (page && *page < 256) {
        memory.pages[static_cast<int>(*page)] = read_bytes(entry.path(), module_page_bytes);
      }
    }
  }
  if (memory.lower.empty()) {
    throw InputError(folder.string(), error ? error.message() : "a folder of pages needs lower.bin and page00h.bin");
  }
  return memory;
}

SavedPort parse_port_text(std::string_view text, std::string_view source, std::size_t first_line) {
  if (holds_json(text)) {
    return {read_mlxlink_json(text, source, first_line), "mlxlink JSON"};
  }
  const LabelledLines lines(text, source, first_line);
  if (is_mlxlink_text(lines)) {
    return {read_mlxlink_text(lines), "mlxlink text"};
  }
  PhysicalReading reading{.statistics = read_ethtool_statistics(lines)};
  if (is_ethtool_module_text(lines)) {
    reading.module = read_ethtool_module(lines);
    return {std::move(reading), "ethtool -m text"};
  }
  if (!reading.statistics.empty()) {
    return {std::move(reading), "ethtool -S text"};
  }
  if (const auto memory = read_hex_dump(text, source)) {
    return port_of_memory(*memory, source);
  }
  refuse_saved_reading(lines);
}

/// A port that the tool could not read is listed as such, and does not cost the others their verdict.
SavedPort parse_one_of_several(const PortSection& section, std::string_view source) {
  SavedPort port{.name = section.name};
  if (!section.complaint.empty()) {
    port.reading.uncollected.push_back({"the whole reading", "the tool reported: " + section.complaint});
    return port;
  }
  try {
    port = parse_port_text(section.text, source, section.first_line);
  } catch (const ToolComplaint& error) {
    port.reading.uncollected.push_back({"the whole reading", error.complaint});
  } catch (const InputError& error) {
    throw InputError(section.name.empty() ? "the port from line " + std::to_string(section.first_line) : section.name,
                     error.what());
  }
  port.name = section.name;
  return port;
}

}  // namespace

ModuleSummary parse_saved_reading(std::string bytes, std::string_view source) {
  if (trim(bytes).empty()) {
    throw InputError(source, "the file is empty");
  }
  if (is_binary_dump(bytes)) {
    return {{port_of_memory(split_linear_dump(bytes, source), source)}};
  }
  const std::string text = without_colours(normalise_text(std::move(bytes)));
  const std::vector<PortSection> sections = split_into_ports(text);
  const auto has_reading = [](const PortSection& section) { return section.complaint.empty(); };
  if (std::ranges::none_of(sections, has_reading)) {
    return {{parse_port_text(text, source, 1)}};
  }
  if (sections.size() == 1) {
    return {{parse_port_text(sections.front().text, source, sections.front().first_line)}};
  }
  if (sections.size() > saved_reading_limit_ports) {
    throw InputError(source, "holds more than the limit of " + std::to_string(saved_reading_limit_ports) + " ports");
  }
  ModuleSummary summary;
  for (const PortSection& section : sections) {
    summary.ports.push_back(parse_one_of_several(section, source));
  }
  return summary;
}

ModuleSummary read_saved_reading(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored)
             ? ModuleSummary{{port_of_memory(read_page_folder(path), path.string())}}
             : parse_saved_reading(read_bytes(path, saved_reading_limit_bytes), path.string());
}

}  // namespace fabric_probe
