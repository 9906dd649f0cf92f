#pragma once

#include <optional>
#include <string_view>

#include "record/switch_sweep.hpp"

namespace fabric_probe {

/// One port, as iblinkinfo and `ibqueryerrors --report-port` print it.
struct LinkInfoLine {
  std::uint64_t guid = 0;  // 0 where the line leaves it to the heading
  std::string_view name;   // likewise
  std::uint64_t lid = 0;
  std::uint64_t peer_lid = 0;
  SweptPort port;
};

/// Absent where the line is not whole.
std::optional<LinkInfoLine> parse_link_info_line(std::string_view line);

bool is_link_info_line(std::string_view line);

/// The output of iblinkinfo, in either layout. Throws InputError.
SwitchSweep parse_link_info(std::string_view text, std::string_view file_name);

/// The cables that are up.
FabricMap map_of_sweep(const SwitchSweep& sweep);

}  // namespace fabric_probe
