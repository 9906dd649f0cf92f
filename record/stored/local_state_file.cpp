#include "record/local_state.hpp"
#include "record/stored/struct_reader.hpp"
#include "record/stored/struct_writer.hpp"
#include "support/input.hpp"

namespace fabric_probe {
namespace stored {

void describe(auto& field, Of<WatchedPort>) {
  field("identity", &WatchedPort::identity, required);
  field("flap_counters", &WatchedPort::flap_counters);
  field("retry_counters", &WatchedPort::retry_counters);
  field("retries_read", &WatchedPort::retries_read, required);
  field("flow_control", &WatchedPort::flow_control);
}

void describe(auto& field, Of<LocalEvent>) {
  field("kind", &LocalEvent::kind, required);
  field("subject", &LocalEvent::subject, required);
  field("count", &LocalEvent::count, required);
  field("after", &LocalEvent::after, required);
  field("before", &LocalEvent::before, required);
  field("boot_id", &LocalEvent::boot_id);
}

void describe(auto& field, Of<LocalState>) {
  field("boot_id", &LocalState::boot_id);
  field("read", &LocalState::read, required);
  field("ports", &LocalState::ports);
  field("hops", &LocalState::hops);
  field("events", &LocalState::events);
}

}  // namespace stored

namespace {

constexpr stored::FileFormat local_state_format{"fabric-probe-local-state", 1};
constexpr std::size_t local_state_limit_bytes = 4 * mebibyte;

}  // namespace

void write_local_state(std::ostream& out, const LocalState& state) {
  constexpr int one_entry_a_line = 2;
  stored::StructWriter json(stored::JsonWriter::Spacing::readable);
  json.open_file(local_state_format);
  json.break_lines_to(one_entry_a_line);
  json.write_members(state);
  json.close_object();
  json.end_line();
  json.drain_to(out);
}

LocalState read_local_state(const std::filesystem::path& file) {
  return parse_local_state(read_text(file, local_state_limit_bytes), file.string());
}

LocalState parse_local_state(std::string_view text, std::string_view file_name) {
  LocalState state;
  stored::read_json(text, file_name, 1, [&](const stored::JsonValue& json) {
    stored::check_format(json, local_state_format);
    state = stored::StructReader().read<LocalState>(json);
  });
  return state;
}

}  // namespace fabric_probe
