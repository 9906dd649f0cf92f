// Slurm's topology.yaml, which holds the same switches or blocks as a topology.conf, for each of several topologies.
//
//   - topology: fabric
//     cluster_default: true
//     tree:
//       switches:
//         - {switch: leaf1, nodes: "n[01-16]"}

#include <fmt/format.h>
#include <yaml.h>

#include <algorithm>
#include <span>
#include <vector>

#include "support/text.hpp"
#include "topology/maps/formats.hpp"
#include "topology/maps/map_text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t yaml_limit_bytes = 4 * mebibyte;

class YamlDocument {
 public:
  YamlDocument(std::string_view text, std::string_view file_name) {
    yaml_parser_t parser;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(text.data()), text.size());
    const bool is_loaded = yaml_parser_load(&parser, &document_) != 0;
    const std::string problem = parser.problem == nullptr ? "" : parser.problem;
    const std::size_t line = parser.problem_mark.line + 1;
    yaml_parser_delete(&parser);
    if (!is_loaded) {
      throw InputError(file_name, line, "not valid YAML: " + problem);
    }
  }
  ~YamlDocument() { yaml_document_delete(&document_); }
  YamlDocument(const YamlDocument&) = delete;
  YamlDocument& operator=(const YamlDocument&) = delete;

  // Each of these takes null, and a node of another type, for an empty one.
  const yaml_node_t* root() { return yaml_document_get_root_node(&document_); }

  std::vector<const yaml_node_t*> items(const yaml_node_t* list) {
    std::vector<const yaml_node_t*> found;
    if (list != nullptr && list->type == YAML_SEQUENCE_NODE) {
      for (const int item : std::span(list->data.sequence.items.start, list->data.sequence.items.top)) {
        found.push_back(yaml_document_get_node(&document_, item));
      }
    }
    return found;
  }

  const yaml_node_t* member(const yaml_node_t* mapping, std::string_view key) {
    if (mapping != nullptr && mapping->type == YAML_MAPPING_NODE) {
      for (const yaml_node_pair_t& pair :
           std::span(mapping->data.mapping.pairs.start, mapping->data.mapping.pairs.top)) {
        if (text(yaml_document_get_node(&document_, pair.key)) == key) {
          return yaml_document_get_node(&document_, pair.value);
        }
      }
    }
    return nullptr;
  }

  static std::string_view text(const yaml_node_t* scalar) {
    return scalar != nullptr && scalar->type == YAML_SCALAR_NODE
               ? std::string_view(reinterpret_cast<const char*>(scalar->data.scalar.value), scalar->data.scalar.length)
               : "";
  }

 private:
  yaml_document_t document_{};
};

/// As the lines of a topology.conf, each on its entry's own line so that an error names the right one.
std::string as_topology_conf(YamlDocument& yaml, const yaml_node_t* topology, std::string_view file_name) {
  const yaml_node_t* const tree = yaml.member(topology, "tree");
  const bool is_tree = tree != nullptr;
  std::string conf;
  std::size_t line = 0;
  for (const yaml_node_t* entry :
       yaml.items(is_tree ? yaml.member(tree, "switches") : yaml.member(yaml.member(topology, "block"), "blocks"))) {
    const auto value = [&](std::string_view key) {
      std::string text(YamlDocument::text(yaml.member(entry, key)));
      std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\n'; });
      return text;
    };
    for (; line < entry->start_mark.line; ++line) {
      conf += '\n';
    }
    conf += is_tree ? "SwitchName=" + value("switch") : "BlockName=" + value("block");
    conf += value("nodes").empty() ? "" : " Nodes=" + value("nodes");
    conf += value("children").empty() ? "\n" : " Switches=" + value("children") + "\n";
    ++line;
    if (conf.size() > 2 * yaml_limit_bytes) {
      throw InputError(file_name, "its aliases expand to more than a topology can hold");
    }
  }
  return conf;
}

}  // namespace

bool is_slurm_yaml_line(std::string_view line) {
  LineScanner scanner(line);
  scanner.take("-");
  return scanner.take("topology:");
}

void read_slurm_yaml(std::string_view text, MapFile& file) {
  if (text.size() > yaml_limit_bytes) {
    throw InputError(file.name,
                     fmt::format("larger than the limit of {} MiB for a topology.yaml", yaml_limit_bytes / mebibyte));
  }
  YamlDocument yaml(text, file.name);
  const std::vector<const yaml_node_t*> topologies = yaml.items(yaml.root());
  if (topologies.empty()) {
    throw InputError(file.name, "is not a list of topologies, as Slurm's topology.yaml is");
  }
  const auto chosen = std::ranges::find_if(topologies, [&](const yaml_node_t* topology) {
    return to_lower(YamlDocument::text(yaml.member(topology, "cluster_default"))) == "true";
  });
  read_slurm_topology(as_topology_conf(yaml, chosen == topologies.end() ? topologies.front() : *chosen, file.name),
                      file);
}

}  // namespace fabric_probe
