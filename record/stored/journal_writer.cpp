#include "record/journal.hpp"
#include "record/stored/struct_writer.hpp"
#include "record/stored/switch_sweep_fields.hpp"
#include "support/output_file.hpp"

namespace fabric_probe {

struct JournalWriter::State {
  explicit State(const std::filesystem::path& path) : file(path) {}

  /// What a full disk refuses stays pending, so that a later call carries on with no gap.
  void drain() {
    while (!json.pending().empty()) {
      json.discard(file.write_some(json.pending()));
    }
  }

  void open_line(std::string_view kind) {
    json.open_object();
    json.key("kind").plain_text(kind);
  }

  void close_line() {
    json.close_object();
    json.end_line();
  }

  template <typename Entry>
  void append_line(std::string_view kind, const Entry& entry) {
    open_line(kind);
    json.write_members(entry);
    close_line();
  }

  void append_counter_list(const CounterSet& counters) {
    if (const auto number = json.number_counter_list(counters)) {
      open_line("counter-list");
      json.key("number").count(*number);
      json.key("names");
      json.write_counter_names(counters);
      close_line();
    }
  }

  void append_counter_lists(const NodeSnapshot& snapshot) {
    for (const PortSnapshot& port : snapshot.ports) {
      append_counter_list(port.counters);
      if (port.far_end) {
        append_counter_list(port.far_end->counters);
      }
    }
  }

  template <typename Entry>
  void append_new(std::string_view kind, const std::vector<Entry>& entries, std::size_t& done) {
    for (; done < entries.size(); ++done) {
      if (json.worth_draining()) {
        drain();
      }
      if constexpr (std::is_same_v<Entry, TakenSnapshot>) {
        append_counter_lists(entries[done].snapshot);
      }
      if constexpr (stored::is_shared<Entry>) {
        append_line(kind, *entries[done]);
      } else {
        append_line(kind, entries[done]);
      }
    }
  }

  OutputFile file;
  stored::StructWriter json;
  bool header_done = false;
  std::size_t nodes_done = 0;
  std::size_t links_done = 0;
  std::size_t switch_links_done = 0;
  std::size_t routes_done = 0;
  std::size_t snapshots_done = 0;
  std::size_t switch_sweeps_done = 0;
  std::size_t flows_done = 0;
  std::size_t special_flows_done = 0;
  std::size_t lost_nodes_done = 0;
  bool end_done = false;
};

JournalWriter::JournalWriter(const std::filesystem::path& file) : state_(std::make_unique<State>(file)) {}

JournalWriter::~JournalWriter() = default;

void JournalWriter::catch_up(const RunRecord& record) {
  State& state = *state_;
  if (!state.header_done) {
    state.json.open_file(stored::journal_format);
    state.json.write_members(record.header);
    state.close_line();
    state.header_done = true;
  }
  // Each line refers only to lines before it, and a lost node precedes the flows that it spoiled, so the file can be
  // judged wherever it is cut.
  state.append_new("node", record.nodes, state.nodes_done);
  state.append_new("link", record.links, state.links_done);
  state.append_new("switch-link", record.switch_links, state.switch_links_done);
  state.append_new("route", record.routes, state.routes_done);
  state.append_new("lost-node", record.lost_nodes, state.lost_nodes_done);
  state.append_new("snapshot", record.snapshots, state.snapshots_done);
  state.append_new("flow", record.flows, state.flows_done);
  state.append_new("switch-sweep", record.switch_sweeps, state.switch_sweeps_done);
  state.append_new("special-flow", record.special_flows, state.special_flows_done);
  if (record.end && !state.end_done) {
    state.append_line("end", *record.end);
    state.end_done = true;
  }
  state.drain();
}

}  // namespace fabric_probe
