#include "record/switch_sweep.hpp"

#include <bit>
#include <cmath>

#include "support/text.hpp"

namespace fabric_probe {

std::optional<Gbps> infiniband_lane_rate(std::string_view speed) {
  struct Generation {
    std::string_view name;
    double signalling_gbps;
    double nominal_gbps;
  };
  static constexpr auto generations = std::to_array<Generation>({{"sdr", 2.5, 2.5},
                                                                 {"ddr", 5, 5},
                                                                 {"qdr", 10, 10},
                                                                 {"fdr10", 10.3125, 10},
                                                                 {"fdr", 14.0625, 14},
                                                                 {"edr", 25.78125, 25},
                                                                 {"hdr", 53.125, 50},
                                                                 {"ndr", 106.25, 100},
                                                                 {"xdr", 212.5, 200}});
  const std::string name = to_lower(trim(speed));
  const double gbps = parse_number(name).value_or(0);
  for (const Generation& generation : generations) {
    if (name == generation.name || std::abs(gbps - generation.signalling_gbps) < 0.1 ||
        gbps == generation.nominal_gbps) {
      return Gbps{generation.nominal_gbps};
    }
  }
  return std::nullopt;
}

std::optional<Gbps> SpeedMasks::fastest_lane() const {
  constexpr std::array first_names{"", "sdr", "ddr", "qdr"};
  constexpr std::array extended_names{"", "fdr", "edr", "hdr", "ndr"};
  const auto fastest_extended = std::bit_width(extended & 0xfU);
  return infiniband_lane_rate(xdr                    ? "xdr"
                              : fastest_extended > 0 ? extended_names.at(fastest_extended)
                                                     : first_names.at(std::bit_width(first & 0x7U)));
}

PortState infiniband_port_state(std::uint64_t code) {
  constexpr std::array states{PortState::unknown, PortState::down, PortState::init, PortState::armed,
                              PortState::active};
  return code < states.size() ? states.at(code) : PortState::unknown;
}

std::optional<int> infiniband_lanes(std::uint64_t width_mask) {
  constexpr std::array<std::pair<unsigned, int>, 5> widest_first{{{8, 12}, {4, 8}, {2, 4}, {16, 2}, {1, 1}}};
  for (const auto& [bit, lanes] : widest_first) {
    if ((width_mask & bit) != 0) {
      return lanes;
    }
  }
  return std::nullopt;
}

}  // namespace fabric_probe
