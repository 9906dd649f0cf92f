#include "probes/phy/port_sections.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "probes/phy/labelled_lines.hpp"
#include "record/pci.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t longest_port_heading = 200;
constexpr std::size_t most_words_in_a_port_heading = 4;

/// Lines that the output for one port has once at most, as `label_key` spells them.
constexpr auto once_a_port_keys = std::to_array<std::string_view>(
    {"operationalinfo", "state", "statusopcode", "moduleinfo", "identifier", "rxpowercurrent[dbm]",
     "physicalcountersandberinfo", "effectivephysicalber", "nicstatistics", "rx_crc_errors_phy"});

std::vector<std::string_view> words_of_line(std::string_view line) {
  std::vector<std::string_view> words = split(line, ' ');
  std::erase(words, "");
  return words;
}

bool looks_like_a_device(std::string_view word) {
  constexpr auto stems = std::to_array<std::string_view>(
      {"mlx4_", "mlx5_", "/dev/mst/", "mt4", "eth", "ens", "enp", "enP", "eno", "ib", "swp", "roce", "rdma"});
  return word.find_first_of("0123456789") != std::string_view::npos &&
         (parse_pci_address(word) || std::ranges::any_of(stems, [&](auto stem) { return word.starts_with(stem); }));
}

/// "mlx5_3" from "sudo mlxlink -d mlx5_3 -m", with "/2" for "-p 2"; "eth2" from "ethtool -m eth2". Else empty.
std::string device_in_command(const std::vector<std::string_view>& words) {
  const auto tool = std::ranges::find_if(words, [](std::string_view word) {
    return word.ends_with("mlxlink") || word.ends_with("mstlink") || word.ends_with("ethtool");
  });
  std::string device;
  std::string port;
  for (auto word = tool; word != words.end() && word + 1 != words.end() && *word != "|"; ++word) {
    const bool names_device = tool->ends_with("ethtool") ? *word == "-m" || *word == "-S" || *word == "--module-info"
                                                         : *word == "-d" || *word == "--device";
    if (names_device && word[1].find('$') == std::string_view::npos) {
      device = word[1].substr(word[1].rfind('/') + 1);
    } else if ((*word == "-p" || *word == "--port") && word[1] != "1") {
      port = "/" + std::string(word[1]);
    }
  }
  return device.empty() ? "" : device + port;
}

struct PortHeading {
  std::string name;
  bool names_device = false;  // otherwise it may as well head another part of the same port's output
};

PortHeading heading_in(std::string_view line) {
  if (line.size() > longest_port_heading) {
    return {};
  }
  if (std::string device = device_in_command(words_of_line(line)); !device.empty()) {
    return {std::move(device), true};
  }
  constexpr std::string_view ornaments = "=-#*[]<>: \t";
  const std::size_t first = line.find_first_not_of(ornaments);
  if (first == std::string_view::npos) {
    return {};
  }
  const auto words = words_of_line(line.substr(first, line.find_last_not_of(ornaments) + 1 - first));
  const bool names_device = std::ranges::any_of(words, looks_like_a_device);
  const bool is_banner = line.starts_with("==") || line.starts_with("--") || line.starts_with("##");
  const bool is_counter = words.size() == 2 && words.front().ends_with(':') && parse_unsigned(words.back());
  if (words.size() > most_words_in_a_port_heading || is_counter || (!names_device && !is_banner)) {
    return {};
  }
  std::string name;
  for (const std::string_view word : words) {
    // "Device: mlx5_0" on host n1 is "n1:mlx5_0".
    if (!names_device || word.find_first_of("0123456789") != std::string_view::npos) {
      name += (name.empty() || name.back() == ':' ? "" : ":") + std::string(word.substr(word.rfind('/') + 1));
    }
  }
  return {std::move(name), names_device};
}

class PortSplitter {
 public:
  std::vector<PortSection> split_text(std::string_view text) {
    std::size_t number = 0;
    for (const std::string_view line : split(text, '\n')) {
      read_line(trim(line), ++number);
      current_.text += line;
      current_.text += line.data() + line.size() == text.data() + text.size() ? "" : "\n";
    }
    begin_section(number);
    return std::move(sections_);
  }

 private:
  void read_line(std::string_view line, std::size_t number) {
    if (json_depth_ > 0 || line.starts_with('{')) {
      if (json_depth_ <= 0) {
        json_depth_ = 0;
        note_output("{", number);
      }
      json_depth_ += std::ranges::count(line, '{') - std::ranges::count(line, '}');
      return;
    }
    line.remove_prefix(std::min(line.find_first_not_of("> "), line.size()));
    const bool is_under_a_rule = std::exchange(rule_above_, line.starts_with("---") && line.ends_with("---"));
    const std::string key = label_key(line.substr(0, line.find(':')));
    if (std::ranges::count(once_a_port_keys, key) > 0) {
      note_output(key, number);
    } else if (is_tool_complaint(line)) {
      current_.complaint = line.substr(0, longest_port_heading);
    } else if (PortHeading heading = heading_in(line); heading.names_device) {
      note_device(std::move(heading.name), number);
    } else if (!heading.name.empty()) {
      next_name_ = std::move(heading.name);
    } else if (is_under_a_rule && !rule_above_ && !line.empty() &&
               line.find_first_of(": \t") == std::string_view::npos) {
      next_name_ = line.substr(0, longest_port_heading);  // a host, as `clush -b` and dshbak head its output
    }
  }

  void note_device(std::string name, std::size_t number) {
    // A banner and the command under it may spell one port in two ways.
    if (name != current_.name && (!keys_.empty() || !current_.complaint.empty())) {
      begin_section(number);
    }
    current_.name = next_name_ = std::move(name);
  }

  void note_output(const std::string& key, std::size_t number) {
    if (keys_.contains(key)) {
      begin_section(number);
    }
    if (keys_.empty() && current_.name.empty()) {
      current_.name = next_name_;
    }
    next_name_.clear();
    keys_.insert(key);
  }

  void begin_section(std::size_t number) {
    if (!keys_.empty()) {
      current_.complaint.clear();
    }
    if (!keys_.empty() || !current_.complaint.empty()) {
      sections_.push_back(std::move(current_));
    }
    current_ = {.first_line = number};
    keys_.clear();
  }

  std::vector<PortSection> sections_;
  PortSection current_;
  std::set<std::string> keys_;  // seen in the current section
  std::string next_name_;
  bool rule_above_ = false;
  std::ptrdiff_t json_depth_ = 0;
};

/// pdsh and clush put "host: " before each line, and mix the hosts' lines. Empty for any other text.
std::map<std::string, std::string> text_by_host(std::string_view text) {
  const auto host_and_rest = [](std::string_view line) {
    const std::size_t colon = line.find(':');
    const bool has_host = colon != std::string_view::npos && colon > 0 && line.find_first_of(" \t") > colon;
    return has_host ? std::pair(std::string(line.substr(0, colon)), line.substr(colon + 1))
                    : std::pair(std::string(), line);
  };
  std::map<std::string, std::string> by_host;
  const auto lines = split(text, '\n');
  for (const std::string_view line : lines) {
    const auto [host, rest] = host_and_rest(line);
    if (!host.empty() && std::ranges::count(once_a_port_keys, label_key(rest.substr(0, rest.find(':')))) > 0) {
      by_host[host];
    }
  }
  const bool is_prefixed = !by_host.empty();
  for (const std::string_view line : lines) {
    if (const auto [host, rest] = host_and_rest(line); is_prefixed && !host.empty()) {
      by_host[host] += std::string(rest) + '\n';
    }
  }
  return by_host;
}

}  // namespace

bool is_tool_complaint(std::string_view line) {
  const std::string key = label_key(line.substr(0, line.find(':')));
  return key.starts_with("-e-") || key.starts_with("cannotget") || key == "netlinkerror";
}

std::vector<PortSection> split_into_ports(std::string_view text) {
  const auto by_host = text_by_host(text);
  if (by_host.empty()) {
    return PortSplitter().split_text(text);
  }
  std::vector<PortSection> sections;
  for (const auto& [host, lines] : by_host) {
    for (PortSection& section : PortSplitter().split_text(lines)) {
      section.name = section.name.empty() ? host : host + ":" + section.name;
      sections.push_back(std::move(section));
    }
  }
  return sections;
}

}  // namespace fabric_probe
