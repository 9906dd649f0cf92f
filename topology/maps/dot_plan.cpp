// The topology.dot of Cumulus Linux and NVIDIA Air: the part of Graphviz's language that names devices and ports.
//
//   graph fabric {
//     "n1" [function="host"]
//     "n1":"eth1" -- "leaf1":"swp1"
//     "leaf1":"swp51" -- "spine1":"swp1" [label="A-17"]
//   }

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "support/text.hpp"
#include "topology/maps/formats.hpp"
#include "topology/maps/map_text.hpp"
#include "topology/maps/plan_cells.hpp"

namespace fabric_probe {
namespace {

class DotReader {
 public:
  DotReader(std::string_view text, std::string_view file_name) : text_(text), rest_(text), file_name_(file_name) {}

  FabricMap read() {
    while (!take("{")) {
      name();  // "strict graph fabric"
    }
    for (int depth = 1; depth > 0;) {
      if (take("{")) {
        ++depth;
      } else if (take("}")) {
        --depth;
      } else if (!take(";") && !take(",")) {
        statement();
      }
    }
    return map_of_edges(std::move(edges_), hosts_);
  }

  /// Passes over the banner above the line that opens the graph.
  void start_at(std::string_view line) { rest_ = text_.substr(static_cast<std::size_t>(line.data() - text_.data())); }

 private:
  InputError error(std::string_view cause) const {
    const auto line = static_cast<std::size_t>(std::ranges::count(text_.substr(0, text_.size() - rest_.size()), '\n'));
    return {file_name_, line + 1, cause};
  }

  InputError truncated() const {
    return error("the map is truncated: it ends before the graph's closing brace; save the whole of it again");
  }

  void skip_past(std::string_view mark) {
    const std::size_t at = rest_.find(mark);
    rest_.remove_prefix(at == std::string_view::npos ? rest_.size() : at + mark.size());
  }

  void skip_blanks_and_comments() {
    while (true) {
      rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
      if (rest_.starts_with("//") || rest_.starts_with('#')) {
        skip_past("\n");
      } else if (rest_.starts_with("/*")) {
        skip_past("*/");
      } else {
        return;
      }
    }
  }

  bool take(std::string_view mark) {
    skip_blanks_and_comments();
    const bool is_next = rest_.starts_with(mark);
    rest_.remove_prefix(is_next ? mark.size() : 0);
    return is_next;
  }

  std::string name() {
    std::string found;
    const bool is_quoted = take("\"");
    const auto is_part_of_it = [&](unsigned char letter) {
      return is_quoted ? letter != '"'
                       : std::isalnum(letter) != 0 || letter >= 0x80 || letter == '_' || letter == '.' ||
                             (letter == '-' && !rest_.starts_with("--") && !rest_.starts_with("->"));
    };
    for (; !rest_.empty() && is_part_of_it(rest_.front()); rest_.remove_prefix(1)) {
      rest_.remove_prefix(rest_.starts_with("\\\"") ? 1 : 0);
      found += rest_.front();
    }
    if (rest_.empty()) {
      throw truncated();
    }
    if (!is_quoted && found.empty()) {
      throw error(fmt::format("cannot read this as a name in a graph: {}", split(rest_.substr(0, 80), '\n').front()));
    }
    rest_.remove_prefix(is_quoted ? 1 : 0);
    return found;
  }

  EdgeEnd edge_end() {
    EdgeEnd end{.device = name()};
    end.port = take(":") ? name() : "";
    if (std::max(end.device.size(), end.port.size()) > longest_map_name) {
      throw error(fmt::format("a name is longer than {} characters", longest_map_name));
    }
    return end;
  }

  std::vector<PlanLabel> attributes() {
    std::vector<std::string> keys;
    std::vector<std::string> values;
    while (take("[")) {
      while (!take("]")) {
        if (!take(",") && !take(";")) {
          keys.push_back(name());
          values.push_back(take("=") ? name() : "");
        }
      }
    }
    return plan_labels(keys, values, {});
  }

  void statement() {
    std::vector<EdgeEnd> chain{edge_end()};
    if (take("=")) {
      name();
      return;
    }
    while (take("--") || take("->")) {
      chain.push_back(edge_end());
    }
    const std::vector<PlanLabel> labels = attributes();
    const auto says_host = [](const PlanLabel& label) { return label.name == "function" && label.value == "host"; };
    if (chain.size() == 1 && std::ranges::any_of(labels, says_host)) {
      hosts_.insert(chain.front().device);
    }
    for (std::size_t index = 1; index < chain.size(); ++index) {
      const auto is_named = [](const EdgeEnd& end) { return !end.device.empty() && !end.port.empty(); };
      if (!is_named(chain[index - 1]) || !is_named(chain[index])) {
        throw rest_.empty() ? truncated()
                            : error(R"(an edge needs both ports, as in "leaf1":"swp1" -- "spine1":"swp2")");
      }
      edges_.push_back({chain[index - 1], chain[index], labels});
    }
  }

  std::string_view text_;
  std::string_view rest_;
  std::string_view file_name_;
  std::vector<PlannedEdge> edges_;
  std::set<std::string> hosts_;
};

}  // namespace

bool is_dot_opening(std::string_view line) {
  const std::string header = to_lower(line.substr(0, std::min(line.find('{'), longest_map_name)));
  LineScanner words(header);
  words.take("strict");
  const std::string_view keyword = words.word();
  if (!words.enclosed('"', '"')) {
    words.word();
  }
  return (keyword == "graph" || keyword == "digraph") && words.rest().empty();
}

void read_dot_plan(std::string_view text, std::string_view opening_line, MapFile& file) {
  DotReader reader(text, file.name);
  reader.start_at(opening_line);
  file.map = reader.read();
}

}  // namespace fabric_probe
