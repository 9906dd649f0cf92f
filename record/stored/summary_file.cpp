#include "record/summary_file.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "record/stored/file_blocks.hpp"
#include "record/stored/struct_reader.hpp"
#include "record/stored/struct_writer.hpp"
#include "record/stored/summary_fields.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t stored_line_limit_bytes = 256 * mebibyte;
constexpr std::size_t most_summary_rows = 1 << 20;
constexpr std::size_t heading_line = 1;
constexpr std::size_t summary_line = 2;
constexpr std::size_t details_line = 3;

/// A column whose rows are all alike, such as the firmware, has one entry.
template <typename Row>
void write_summary_columns(stored::StructWriter& json, std::string_view key, const std::vector<Row>& rows) {
  json.key(key).open_object();
  bool is_first = true;
  const auto column = [&](std::string_view name, auto member) {
    const bool alike = !std::exchange(is_first, false) &&
                       std::ranges::all_of(rows, [&](const Row& row) { return row.*member == rows.front().*member; });
    json.key(name).open_list();
    for (std::size_t at = 0; at < rows.size() && (at == 0 || !alike); ++at) {
      json.write(rows[at].*member);
    }
    json.close_list();
  };
  describe(column, stored::Of<Row>{});
  json.close_object();
}

template <typename Row>
std::vector<Row> read_summary_columns(const stored::JsonValue& json) {
  const stored::StructReader reader;
  std::vector<Row> rows;
  bool is_first = true;
  const auto column = [&](std::string_view name, auto member) {
    using Value = std::remove_cvref_t<decltype(rows.front().*member)>;
    const bool sets_size = std::exchange(is_first, false);
    const auto list = sets_size ? json.at(name) : json.find(name);
    if (!list) {
      return;
    }
    const std::size_t size = list->list_size();
    if (sets_size && size <= most_summary_rows) {
      rows.resize(size);
    }
    if (size != rows.size() && size != 1) {
      list->fail(fmt::format("has {} entries for {} rows", size, rows.size()));
    }
    for (std::size_t at = 0; at < rows.size(); ++at) {
      rows[at].*member = at < size ? reader.read<Value>(list->item(at)) : rows.front().*member;
    }
  };
  describe(column, stored::Of<Row>{});
  return rows;
}

template <typename Value>
Value read_summary_line(const std::filesystem::path& file, std::size_t number, auto read) {
  Value value;
  stored::read_json(read_stored_line(file, number), file.string(), number,
                    [&](const stored::JsonValue& json) { value = read(json); });
  return value;
}

RunSummary summary_from(const stored::JsonValue& json) {
  auto summary = stored::StructReader().read<RunSummary>(json);
  summary.nodes = read_summary_columns<NodeSummary>(json.at("nodes"));
  summary.links = read_summary_columns<LinkSummary>(json.at("links"));
  summary.switch_links = read_summary_columns<SwitchLinkSummary>(json.at("switch_links"));
  summary.pairs = read_summary_columns<TestedPair>(json.at("pairs"));
  std::ranges::sort(summary.pairs);
  for (const LinkSummary& link : summary.links) {
    stored::check_index(json, "node", link.node, summary.nodes.size());
    stored::check_index(json, "rail", link.rail, static_cast<std::size_t>(*stored::rail_number.highest) + 1);
  }
  for (const Finding& finding : summary.result.findings) {
    if (!finding.ends.empty() && finding.ends.size() != 2) {
      json.fail("a switch link has two ends");
    }
  }
  return summary;
}

RunDetails read_summary_details(const std::filesystem::path& file) {
  try {
    return read_summary_line<RunDetails>(file, details_line, [](const stored::JsonValue& json) {
      return stored::StructReader().read<RunDetails>(json);
    });
  } catch (const InputError&) {
    return {};  // its owner may have trimmed the run since
  }
}

}  // namespace

void write_summary(std::ostream& out, const RunSummary& summary) {
  stored::StructWriter json;
  json.open_file(stored::summary_format);
  json.write_members(summary.heading);
  json.close_object();
  json.end_line();
  json.open_object();
  json.write_members(summary);
  write_summary_columns(json, "nodes", summary.nodes);
  write_summary_columns(json, "links", summary.links);
  write_summary_columns(json, "switch_links", summary.switch_links);
  write_summary_columns(json, "pairs", summary.pairs);
  json.close_object();
  json.end_line();
  json.drain_to(out);
  json.write(summary.read_details ? summary.read_details() : RunDetails{});
  json.end_line();
  json.drain_to(out);
}

std::string read_stored_line(const std::filesystem::path& file, std::size_t number) {
  stored::FileBlocks blocks(file, stored::packing_of(file), stored::FileKinds::plain);
  std::string line;
  std::size_t at_line = 1;
  for (std::string_view rest = blocks.next(); !rest.empty(); rest = blocks.next()) {
    for (std::size_t end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
      if (at_line++ == number) {
        return line.append(rest.substr(0, end));
      }
      line.clear();
      rest.remove_prefix(end + 1);
    }
    if (line.append(rest).size() > stored_line_limit_bytes) {
      throw InputError(file.string(), at_line,
                       fmt::format("longer than the limit of {} MiB a line", stored_line_limit_bytes / mebibyte));
    }
  }
  return at_line == number ? line : "";
}

RunHeading read_summary_heading(const std::filesystem::path& file) {
  return read_summary_line<RunHeading>(file, heading_line, [](const stored::JsonValue& json) {
    stored::check_format(json, stored::summary_format);
    return stored::StructReader().read<RunHeading>(json);
  });
}

RunSummary read_summary(const std::filesystem::path& file) {
  const RunHeading heading = read_summary_heading(file);
  auto summary = read_summary_line<RunSummary>(file, summary_line, summary_from);
  summary.heading = heading;
  summary.read_details = [file] { return read_summary_details(file); };
  return summary;
}

}  // namespace fabric_probe
