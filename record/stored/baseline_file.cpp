#include "record/stored/struct_reader.hpp"
#include "record/stored/struct_writer.hpp"
#include "record/stored_files.hpp"
#include "support/input.hpp"

// What outlives a run: the baseline, and the ports' flap counts.

namespace fabric_probe {
namespace {

constexpr std::size_t baseline_limit_bytes = 128 * mebibyte;
constexpr std::size_t port_history_limit_bytes = 64 * mebibyte;
constexpr int one_port_a_line = 2;

void close_stored_file(stored::StructWriter& json, std::ostream& out) {
  json.close_object();
  json.end_line();
  json.drain_to(out);
}

}  // namespace

void write_baseline(std::ostream& out, const Baseline& baseline) {
  stored::StructWriter json(stored::JsonWriter::Spacing::readable);
  json.open_file(stored::baseline_format);
  json.break_lines_to(one_port_a_line);
  json.keep_next_on_line();  // the source
  json.write_members(baseline);
  close_stored_file(json, out);
}

Baseline read_baseline(const std::filesystem::path& file) {
  return parse_baseline(read_text(file, baseline_limit_bytes), file.string());
}

Baseline parse_baseline(std::string_view text, std::string_view file_name) {
  Baseline baseline;
  stored::read_json(text, file_name, 1, [&](const stored::JsonValue& json) {
    stored::check_format(json, stored::baseline_format);
    baseline = stored::StructReader().read<Baseline>(json);
  });
  return baseline;
}

void write_port_history(std::ostream& out, std::span<const PortHistory> ports) {
  stored::StructWriter json(stored::JsonWriter::Spacing::readable);
  json.open_file(stored::port_history_format);
  json.break_lines_to(one_port_a_line);
  json.key("ports").open_list();
  for (const PortHistory& port : ports) {
    json.write(port);
  }
  json.close_list();
  close_stored_file(json, out);
}

std::vector<PortHistory> read_port_history(const std::filesystem::path& file) {
  std::vector<PortHistory> ports;
  stored::read_json(read_text(file, port_history_limit_bytes), file.string(), 1, [&](const stored::JsonValue& json) {
    stored::check_format(json, stored::port_history_format);
    ports = stored::StructReader().read<std::vector<PortHistory>>(json.at("ports"));
  });
  return ports;
}

}  // namespace fabric_probe
