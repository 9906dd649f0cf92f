#include <fmt/format.h>

#include <exception>
#include <system_error>
#include <unordered_set>

#include "record/journal.hpp"
#include "record/stored/file_blocks.hpp"
#include "record/stored/struct_reader.hpp"
#include "record/stored/switch_sweep_fields.hpp"
#include "support/input.hpp"
#include "support/text.hpp"
#include "support/text_decoder.hpp"

namespace fabric_probe {
namespace {

using stored::check_index;
using stored::JsonValue;

constexpr std::size_t journal_limit_bytes = 8192 * mebibyte;
constexpr std::size_t journal_line_limit_bytes = 256 * mebibyte;  // the first line holds the whole baseline

InputError journal_too_large(std::string_view file_name) {
  return {file_name, fmt::format("larger than the limit of {} MiB for a journal", journal_limit_bytes / mebibyte)};
}

/// Takes the file in pieces of any size, and keeps only the line in hand.
class JournalParser {
 public:
  explicit JournalParser(std::string_view file_name) : file_name_(file_name) {}

  void feed(std::string_view bytes) {
    total_bytes_ += bytes.size();
    if (total_bytes_ > journal_limit_bytes) {
      throw journal_too_large(file_name_);
    }
    for (std::size_t end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
      extend_line(bytes.substr(0, end));
      take_line();
      bytes.remove_prefix(end + 1);
    }
    extend_line(bytes);
  }

  RunRecord finish() {
    take_line();
    if (!has_header_) {
      throw InputError(file_name_, "is empty, so it is not the journal of a run");
    }
    return std::move(record_);
  }

 private:
  void extend_line(std::string_view bytes) {
    if (line_.size() + bytes.size() > journal_line_limit_bytes) {
      throw InputError(file_name_, line_number_,
                       fmt::format("longer than the limit of {} MiB a line", journal_line_limit_bytes / mebibyte));
    }
    line_ += bytes;
  }

  void take_line() {
    if (!trim(line_).empty()) {
      if (torn_line_) {
        std::rethrow_exception(torn_line_);  // only the last line may be torn
      }
      try {
        json_.read(line_, file_name_, line_number_, [this](const JsonValue& json) { take_entry(json); });
      } catch (const stored::JsonSyntaxError&) {
        if (!has_header_) {
          throw;
        }
        torn_line_ = std::current_exception();
      }
    }
    line_.clear();
    ++line_number_;
  }

  /// Skips kinds that a later release added.
  void take_entry(const JsonValue& json) {
    if (!has_header_) {
      stored::check_format(json, stored::journal_format);
      record_.header = reader_.read<RunHeader>(json);
      has_header_ = true;
      return;
    }
    if (json.find("format")) {
      json.fail("a second run starts here, and a journal holds one");
    }
    const std::string_view kind = json.at("kind").text();
    if (kind == "flow") {
      check_flow(json, record_.flows.emplace_back(reader_.read<FlowSample>(json)).plan);
    } else if (kind == "special-flow") {
      check_flow(json, record_.special_flows.emplace_back(reader_.read<SpecialFlow>(json)).sample.plan);
    } else if (kind == "node") {
      record_.nodes.push_back(reader_.read<NodeInventory>(json));
    } else if (kind == "link") {
      take_link(json);
    } else if (kind == "switch-link") {
      record_.switch_links.push_back(reader_.read<SwitchLink>(json));
    } else if (kind == "route") {
      const TracedRoute& route = record_.routes.emplace_back(reader_.read<TracedRoute>(json));
      check_index(json, "link", std::max(route.sender, route.receiver), record_.links.size());
    } else if (kind == "counter-list") {
      take_counter_list(json);
    } else if (kind == "snapshot") {
      take_snapshot(json);
    } else if (kind == "switch-sweep") {
      record_.switch_sweeps.push_back(std::make_shared<const SwitchSweep>(reader_.read<SwitchSweep>(json)));
    } else if (kind == "lost-node") {
      const LostNode& lost = record_.lost_nodes.emplace_back(reader_.read<LostNode>(json));
      check_index(json, "node", lost.node, record_.nodes.size());
    } else if (kind == "end") {
      record_.end = reader_.read<RunEnd>(json);
    }
  }

  void take_link(const JsonValue& json) {
    const Link& link = record_.links.emplace_back(reader_.read<Link>(json));
    check_index(json, "node", link.node, record_.nodes.size());
    check_index(json, "port", link.port, record_.nodes[link.node].ports.size());
    if (!linked_ports_.insert(std::uint64_t{link.node} << 32 | link.port).second) {
      json.fail(fmt::format("port {} of node {} is a link already", link.port, link.node));
    }
  }

  void take_counter_list(const JsonValue& json) {
    if (const JsonValue number = json.at("number"); number.count() != reader_.counter_list_count()) {
      number.fail_expecting(std::to_string(reader_.counter_list_count()));
    }
    reader_.add_counter_list(json.at("names"));
  }

  void take_snapshot(const JsonValue& json) {
    const TakenSnapshot& taken = record_.snapshots.emplace_back(reader_.read<TakenSnapshot>(json));
    check_index(json, "node", taken.node, record_.nodes.size());
    for (const PortSnapshot& port : taken.snapshot.ports) {
      check_index(json, "port", port.port, record_.nodes[taken.node].ports.size());
    }
  }

  void check_flow(const JsonValue& json, const FlowPlan& plan) {
    for (const FlowEndpoint& end : {plan.sender, plan.receiver}) {
      check_index(json, "link", end.link, record_.links.size());
      if (end.gpu) {
        check_index(json, "GPU", *end.gpu, record_.node_of(end.link).gpus.size());
      }
    }
  }

  std::string file_name_;
  std::string line_;
  std::size_t line_number_ = 1;
  std::size_t total_bytes_ = 0;
  bool has_header_ = false;
  std::exception_ptr torn_line_;
  stored::JsonReader json_;
  stored::StructReader reader_;
  std::unordered_set<std::uint64_t> linked_ports_;
  RunRecord record_;
};

}  // namespace

RunRecord parse_journal(std::string_view text, std::string_view file_name) {
  JournalParser parser(file_name);
  parser.feed(text);
  return parser.finish();
}

RunRecord read_journal(const std::filesystem::path& file) {
  std::error_code no_size;
  if (const auto size = std::filesystem::file_size(file, no_size); !no_size && size > journal_limit_bytes) {
    throw journal_too_large(file.string());
  }
  stored::FileBlocks blocks(file, stored::packing_of(file), stored::FileKinds::any);
  TextDecoder decoder;
  JournalParser parser(file.string());
  for (std::string_view block = blocks.next(); !block.empty(); block = blocks.next()) {
    parser.feed(decoder.feed(block));
  }
  parser.feed(decoder.finish());
  return parser.finish();
}

}  // namespace fabric_probe
