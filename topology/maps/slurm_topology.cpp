// Slurm's topology.conf, and what `scontrol show topology` prints. Only the leaves matter, so the tree above them is
// never walked and may have cycles.
//
//   SwitchName=leaf1 Nodes=n[01-16]
//   SwitchName=spine Switches=leaf[1-2]
//   BlockName=rack1 Nodes=n[01-18]

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "record/slurm_block.hpp"
#include "record/switch_identity.hpp"
#include "support/hostlist.hpp"
#include "support/text.hpp"
#include "topology/maps/formats.hpp"
#include "topology/maps/map_text.hpp"

namespace fabric_probe {
namespace {

using SlurmSettings = std::map<std::string, std::string>;  // keys in lower case

std::string_view without_slurm_comment(std::string_view line) {
  return trim(line.substr(0, line.find('#')));
}

/// The current line and those that a backslash joins to it, with no blank beside a '=' or after a ','.
std::string take_slurm_statement(MapLines& lines) {
  std::string statement;
  for (bool goes_on = true; goes_on;) {
    std::string_view part = without_slurm_comment(lines.text());
    goes_on = part.ends_with('\\');
    part.remove_suffix(goes_on ? 1 : 0);
    for (LineScanner words(part); !words.rest().empty();) {
      const std::string_view word = words.word();
      const bool is_setting = word.find('=') != std::string_view::npos;
      const bool joins =
          word.starts_with('=') || (!is_setting && (statement.ends_with('=') || statement.ends_with(',')));
      statement.append(joins ? "" : " ").append(word);
    }
    if (goes_on && !lines.next()) {
      throw lines.truncated("a line that a backslash continues");
    }
  }
  std::erase(statement, '"');
  return statement;
}

SlurmSettings take_slurm_settings(MapLines& lines) {
  const std::string statement = take_slurm_statement(lines);
  if (lines.is_unterminated() && (statement.ends_with(',') || statement.ends_with('='))) {
    throw lines.truncated("a list of names");
  }
  SlurmSettings settings;
  for (LineScanner words(statement); !words.rest().empty();) {
    const std::string_view word = words.word();
    const std::size_t equals = word.find('=');
    if (equals == std::string_view::npos) {
      throw lines.unreadable("a line of Key=Value settings");
    }
    if (const std::string_view value = word.substr(equals + 1); value != "(null)") {
      settings[to_lower(word.substr(0, equals))] = value;
    }
  }
  return settings;
}

/// Generators name a switch "S-GUID" where they know no better, which a node-name-map can then improve on.
std::string slurm_switch_name(const std::string& name) {
  const auto guid = parse_map_guid(name.starts_with("S-") ? name.substr(2) : name);
  return guid ? identified_switch(name, guid_text(*guid)) : name;
}

class SlurmTopologyReader {
 public:
  SlurmTopologyReader(std::string_view text, std::string_view file_name) : lines_(text, file_name) {}

  void read(MapFile& file) {
    while (lines_.next()) {
      if (is_slurm_topology_line(lines_.text())) {
        add_group(take_slurm_settings(lines_));
      } else if (to_lower(lines_.text()).starts_with("aggregatedblock=")) {
        continue;  // scontrol's sum of the blocks that it has listed
      } else if (lines_.stops_inside({"switchname", "blockname", "aggregatedblock"})) {
        throw lines_.truncated("a line");
      } else if (to_lower(LineScanner(lines_.text()).word()) == "include") {
        file.warnings.push_back(fmt::format("the Include on line {} is not followed", lines_.number()));
      } else if (const std::string text = to_lower(without_slurm_comment(lines_.text()));
                 text.find("nodes=") != std::string::npos || text.find("switches=") != std::string::npos) {
        throw lines_.unreadable("a line that starts with SwitchName= or BlockName=");
      }
    }
    std::ranges::transform(members_, std::back_inserter(file.map.cables), cable_of);
    std::vector<std::string> undefined;
    std::ranges::set_difference(children_, defined_, std::back_inserter(undefined));
    if (!undefined.empty()) {
      file.warnings.push_back("holds part of the fabric only: it has no line for " + list_some(undefined));
    }
  }

 private:
  struct Member {
    std::string name;
    std::vector<std::string> leaves;
    std::string upper_switch;  // scontrol lists the nodes again under every switch above their leaf
  };
  static constexpr std::size_t most_leaves_named = 8;

  std::vector<std::string> expand(std::string_view list) {
    try {
      return expander_.expand(list);
    } catch (const UnpairedBracket&) {
      throw lines_.unreadable("a list of names, whose brackets must pair up");
    } catch (const HostlistError& error) {
      throw lines_.error(error.what());
    }
  }

  void add_group(SlurmSettings settings) {
    const bool is_block = settings.contains("blockname");
    const bool is_upper = settings.contains("switches");
    std::string name = settings[is_block ? "blockname" : "switchname"];
    if (name.empty() || name.size() > longest_map_name || !(is_block || is_upper || settings.contains("nodes"))) {
      throw lines_.unreadable(is_block ? "a block's line, which has a name"
                                       : "a switch's line, which has a name and Nodes= or Switches=");
    }
    name.insert(0, is_block ? block_prefix : "");
    defined_.insert(name);
    std::ranges::move(expand(settings["switches"]), std::inserter(children_, children_.end()));
    for (std::string& node : expand(settings["nodes"])) {
      const auto [entry, is_new] = index_of_member_.try_emplace(to_lower(node), members_.size());
      Member& member = is_new ? members_.emplace_back(Member{std::move(node)}) : members_[entry->second];
      if (is_upper) {
        member.upper_switch = is_new ? name : member.upper_switch;
      } else if (member.leaves.size() < most_leaves_named && std::ranges::count(member.leaves, name) == 0) {
        member.leaves.push_back(name);
      }
    }
  }

  /// Nothing says which port of a host under several leaves goes to which, so together they are its place.
  static Cable cable_of(const Member& member) {
    const std::string leaf = fmt::format("{}", fmt::join(member.leaves, " or "));
    Cable cable{.far_end = {slurm_switch_name(leaf.empty() ? member.upper_switch : leaf)}};
    cable.port_guid = member.name.starts_with("0x") ? parse_map_guid(member.name).value_or(0) : 0;
    cable.host = cable.port_guid == 0 ? member.name : "";
    return cable;
  }

  MapLines lines_;
  HostlistExpander expander_;
  std::vector<Member> members_;
  std::unordered_map<std::string, std::size_t> index_of_member_;
  std::set<std::string> defined_;
  std::set<std::string> children_;
};

}  // namespace

bool is_slurm_topology_line(std::string_view line) {
  const std::size_t equals = line.find('=');
  const std::string key = equals == std::string_view::npos ? "" : to_lower(trim(line.substr(0, equals)));
  return key == "switchname" || key == "blockname";
}

void read_slurm_topology(std::string_view text, MapFile& file) {
  SlurmTopologyReader(text, file.name).read(file);
}

}  // namespace fabric_probe
