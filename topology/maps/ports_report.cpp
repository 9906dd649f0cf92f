// The layout of `ibnetdiscover -p`: a line for each port, cabled or not.
//
//   CA   134  1 0x7cfe9003003b4bde 4x EDR - SW  1719 10 0x7cfe9003009ce5b0 ( 'n1 HCA-1' - 'leaf1' )
//   SW  1719 37 0x7cfe9003009ce5b0 4x ???                                    'leaf1'

#include "support/text.hpp"
#include "topology/maps/discovered_cables.hpp"
#include "topology/maps/formats.hpp"
#include "topology/maps/map_text.hpp"

namespace fabric_probe {
namespace {

bool take_type_and_lid(LineScanner& scanner) {
  return (scanner.take("CA") || scanner.take("SW") || scanner.take("RT")) && scanner.number();
}

/// This layout has only ports' GUIDs. A switch's is also that of the node.
std::optional<DiscoveredEnd> take_reported_port(LineScanner& scanner) {
  const bool is_adapter = scanner.rest().starts_with("CA");
  const auto port = take_type_and_lid(scanner) ? scanner.number() : std::nullopt;
  const auto guid = scanner.number(16);
  if (!port || *port > highest_ib_port || !guid) {
    return std::nullopt;
  }
  return DiscoveredEnd{is_adapter, *guid, static_cast<int>(*port), *guid};
}

std::string_view without_apostrophes(std::string_view name) {
  name = trim(name);
  return name.size() > 1 && name.starts_with('\'') && name.ends_with('\'') ? name.substr(1, name.size() - 2) : name;
}

/// "( 'near' - 'far' )". Either name may hold a dash or a bracket.
std::optional<std::pair<std::string_view, std::string_view>> reported_names(std::string_view text) {
  if (!text.starts_with('(') || !text.ends_with(')')) {
    return std::nullopt;
  }
  text = trim(text.substr(1, text.size() - 2));
  const std::size_t quoted = text.find("' - '");
  const std::size_t dash = quoted != std::string_view::npos ? quoted + 1 : text.find(" - ");
  if (dash == std::string_view::npos || (text.starts_with('\'') && !text.ends_with('\''))) {
    return std::nullopt;
  }
  return std::pair(without_apostrophes(text.substr(0, dash)), without_apostrophes(text.substr(dash + 3)));
}

/// False where the line is not whole.
bool read_reported_port(std::string_view line, DiscoveredCables& cables) {
  LineScanner scanner(line);
  const auto near_end = take_reported_port(scanner);
  const auto rate = discovered_rate(scanner.rest());
  const std::string_view width = scanner.word();
  if (width.ends_with('x') || width.ends_with('X') || width == "??") {
    scanner.word();  // the speed, which some versions join to the width
  }
  if (!near_end || scanner.rest().empty()) {
    return false;
  }
  if (!scanner.take("-")) {
    const std::string_view name = scanner.rest();
    return !name.starts_with('\'') || without_apostrophes(name) != name;
  }
  const auto far_end = take_reported_port(scanner);
  const auto names = reported_names(scanner.rest());
  if (!far_end || !names) {
    return false;
  }
  cables.describe(near_end->node_guid, names->first);
  cables.describe(far_end->node_guid, names->second);
  cables.connect(*near_end, *far_end, rate);
  return true;
}

}  // namespace

bool is_ports_report_line(std::string_view line) {
  LineScanner scanner(line);
  return take_type_and_lid(scanner) && scanner.number() && scanner.take("0x");
}

void read_ports_report(std::string_view text, MapFile& file) {
  DiscoveredCables cables;
  for (MapLines lines(text, file.name); lines.next();) {
    LineScanner scanner(lines.text());
    const bool is_port = take_type_and_lid(scanner);
    if (is_port ? !read_reported_port(lines.text(), cables) : lines.stops_inside({"ca", "sw", "rt"})) {
      throw lines.unreadable("a port's line");
    }
  }
  file.map = cables.map();
}

}  // namespace fabric_probe
