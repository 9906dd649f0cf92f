#include "probes/phy/module_memory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <system_error>

#include "probes/phy/module_lanes.hpp"
#include "support/input.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

enum class MemoryMap { sff8472, sff8636, cmis };

struct ModuleForm {
  unsigned identifier;
  std::string_view name;
  MemoryMap map;
};

constexpr auto module_forms = std::to_array<ModuleForm>({{0x03, "SFP", MemoryMap::sff8472},
                                                         {0x0C, "QSFP", MemoryMap::sff8636},
                                                         {0x0D, "QSFP+", MemoryMap::sff8636},
                                                         {0x11, "QSFP28", MemoryMap::sff8636},
                                                         {0x18, "QSFP-DD", MemoryMap::cmis},
                                                         {0x19, "OSFP", MemoryMap::cmis},
                                                         {0x1B, "DSFP", MemoryMap::cmis},
                                                         {0x1E, "QSFP (CMIS)", MemoryMap::cmis},
                                                         {0x1F, "SFP-DD", MemoryMap::cmis},
                                                         {0x20, "SFP (CMIS)", MemoryMap::cmis}});

constexpr int cmis_lane_page = 0x11;

const ModuleForm& form_of_module(std::string_view lower, std::string_view source) {
  const unsigned identifier = lower.empty() ? 0 : static_cast<unsigned char>(lower.front());
  const auto* const form = std::ranges::find(module_forms, identifier, &ModuleForm::identifier);
  if (form == module_forms.end()) {
    throw InputError(
        source, fmt::format("not a module's EEPROM: its first byte, 0x{:02x}, names no SFP, QSFP or OSFP", identifier));
  }
  return *form;
}

/// The 256 bytes that a host sees with one page chosen.
class PageView {
 public:
  PageView(const ModuleMemory& memory, int page) {
    if (const auto found = memory.pages.find(page); found != memory.pages.end()) {
      bytes_ = memory.lower + found->second;
    }
  }

  explicit operator bool() const { return !bytes_.empty(); }
  unsigned byte(std::size_t at) const { return static_cast<unsigned char>(bytes_.at(at)); }
  bool bit(std::size_t at, unsigned number) const { return ((byte(at) >> number) & 1U) != 0; }
  unsigned word(std::size_t at) const { return byte(at) << 8U | byte(at + 1); }
  double celsius(std::size_t at) const { return static_cast<std::int16_t>(word(at)) / 256.0; }
  double milliwatts(std::size_t at) const { return word(at) / 1e4; }

  std::vector<double> lanes(std::size_t at, std::size_t count) const {
    std::vector<double> values(count);
    for (std::size_t lane = 0; lane < count; ++lane) {
      values[lane] = milliwatts(at + 2 * lane);
    }
    return values;
  }

  ModuleLimits limits(std::size_t at, double (PageView::*read)(std::size_t) const) const {
    return {.low_alarm = (this->*read)(at + 2),
            .low_warning = (this->*read)(at + 6),
            .high_warning = (this->*read)(at + 4),
            .high_alarm = (this->*read)(at)};
  }

  std::string name(std::size_t at) const {
    const std::string_view field = std::string_view(bytes_).substr(at, 16);
    return std::string(trim(field.substr(0, field.find_first_of(std::string_view("\0\xff", 2)))));
  }

  /// Byte `last` is the low byte of the sum of those before it, from `first` on.
  bool sums_up(std::size_t first, std::size_t last) const {
    unsigned sum = 0;
    for (std::size_t at = first; at < last; ++at) {
      sum += byte(at);
    }
    return sum % 256 == byte(last);
  }

 private:
  std::string bytes_;
};

struct DecodedModule {
  ModuleReading module;
  std::vector<double> laser_bias;
  bool checksum_matches = true;
  LaneUse lane_use = LaneUse::all;
  TxMonitor tx_monitor = TxMonitor::unstated;
  std::string_view no_power_reason = "the module does not monitor it";
};

bool is_copper_technology(unsigned code) {
  return (code >= 0x0A && code <= 0x0F) || (code >= 0x12 && code <= 0x14);
}

DecodedModule decode_sff8636(const ModuleMemory& memory) {
  const PageView page(memory, 0);
  const bool copper = is_copper_technology(page.byte(147) >> 4U) || page.byte(130) == 0x21;
  DecodedModule decoded{.module = {.kind = copper ? CableKind::copper : CableKind::optical,
                                   .vendor = page.name(148),
                                   .part = page.name(168),
                                   .serial = page.name(196)},
                        .checksum_matches = page.sums_up(128, 191)};
  ModuleReading& module = decoded.module;
  // 40GBASE-LR4 and -SR4; then the extended codes of 100G SR4, LR4, ER4, CWDM4 (with and without FEC) and PSM4.
  constexpr auto four_lane_codes = std::to_array<unsigned>({0x02, 0x03, 0x04, 0x06, 0x09, 0x07});
  const bool has_four_lanes =
      page.bit(131, 1) || page.bit(131, 2) || std::ranges::count(four_lane_codes, page.byte(192)) > 0;
  decoded.lane_use = has_four_lanes ? LaneUse::all : LaneUse::maybe_fewer;
  if (page.bit(93, 0) && page.bit(93, 1)) {  // "power override" and "power set"
    module.state = ModuleState::low_power;
  }
  module.tx_disabled = (page.byte(86) & 0x0FU) == 0x0F;
  module.tx_fault = (page.byte(4) & 0x0FU) != 0;
  decoded.tx_monitor = page.bit(220, 2) ? TxMonitor::declared : TxMonitor::unstated;
  // Older modules declare nothing, and show that they have monitors only by giving a temperature.
  const bool declares_monitors = !copper && (page.bit(220, 2) || page.bit(220, 3));
  if (page.bit(2, 0)) {
    decoded.no_power_reason = "the module was not ready";
  } else if (page.word(22) != 0xFFFF && (page.word(22) != 0 || declares_monitors)) {
    module.temperature_c = page.celsius(22);
    module.rx_mw = page.lanes(34, 4);
    decoded.laser_bias = page.lanes(42, 4);
    module.tx_mw = page.lanes(50, 4);
  }
  if (const PageView limits(memory, 3); limits && !page.bit(2, 2)) {
    module.temperature_limits = limits.limits(128, &PageView::celsius);
    module.rx_limits = limits.limits(176, &PageView::milliwatts);
    module.tx_limits = limits.limits(192, &PageView::milliwatts);
  }
  return decoded;
}

/// The last lane that any of the advertised applications can use, or that reads other than zero.
std::size_t cmis_media_lanes(const ModuleMemory& memory) {
  constexpr std::size_t lanes_in_a_bank = 8;
  const PageView advertised(memory, 1);
  const PageView page(memory, cmis_lane_page);
  std::size_t lanes = 0;
  for (std::size_t application = 0; application < 8 && page.byte(86 + 4 * application) != 0xFF; ++application) {
    const unsigned first_lanes = advertised ? advertised.byte(176 + application) : 0;
    const auto last_first_lane = static_cast<std::size_t>(std::bit_width(first_lanes | 1U));
    lanes = std::max(lanes, last_first_lane - 1 + (page.byte(88 + 4 * application) & 0x0FU));
  }
  for (std::size_t lane = 0; lane < lanes_in_a_bank; ++lane) {
    if (!is_dark(page.milliwatts(186 + 2 * lane))) {
      lanes = std::max(lanes, lane + 1);
    }
  }
  return lanes == 0 ? lanes_in_a_bank : std::min(lanes, lanes_in_a_bank);
}

void decode_cmis_state(const PageView& page, ModuleReading& module) {
  constexpr std::array states{ModuleState::unknown, ModuleState::low_power, ModuleState::changing,
                              ModuleState::ready,   ModuleState::changing,  ModuleState::fault,
                              ModuleState::unknown, ModuleState::unknown};
  constexpr std::array fault_causes{"", "TEC runaway", "Data memory corrupted", "Program memory corrupted"};
  module.state = states.at((page.byte(3) >> 1U) & 7U);
  if (module.state == ModuleState::fault && page.byte(41) < fault_causes.size()) {
    module.fault_cause = fault_causes.at(page.byte(41));
  }
}

DecodedModule decode_cmis(const ModuleMemory& memory) {
  const PageView page(memory, 0);
  const bool copper = page.byte(85) == 3 || is_copper_technology(page.byte(212));
  DecodedModule decoded{.module = {.kind = copper ? CableKind::copper : CableKind::optical,
                                   .vendor = page.name(129),
                                   .part = page.name(148),
                                   .serial = page.name(166),
                                   .temperature_c = page.celsius(14)},
                        .checksum_matches = page.sums_up(128, 222)};
  if (page.bit(2, 7)) {  // flat memory
    return decoded;
  }
  ModuleReading& module = decoded.module;
  decode_cmis_state(page, module);
  if (const PageView lanes(memory, cmis_lane_page); lanes) {
    const PageView advertised(memory, 1);
    // These are data-path states. Tx disable itself, on page 10h, is not read.
    constexpr unsigned four_deactivated_lanes = 0x1111;
    module.tx_disabled = lanes.word(128) == four_deactivated_lanes &&
                         (lanes.word(130) == four_deactivated_lanes || lanes.word(130) == 0);
    module.tx_fault = lanes.byte(135) != 0;
    decoded.tx_monitor = advertised ? TxMonitor::declared : TxMonitor::unstated;
    const std::size_t count = cmis_media_lanes(memory);
    const auto monitored = [&](unsigned bit) { return !advertised || advertised.bit(160, bit) ? count : 0; };
    decoded.laser_bias = lanes.lanes(170, monitored(0));
    module.tx_mw = lanes.lanes(154, monitored(1));
    module.rx_mw = lanes.lanes(186, monitored(2));
  } else {
    decoded.no_power_reason = "page 11h, which holds it, is missing";
  }
  if (const PageView limits(memory, 2); limits) {
    module.temperature_limits = limits.limits(128, &PageView::celsius);
    module.tx_limits = limits.limits(176, &PageView::milliwatts);
    module.rx_limits = limits.limits(192, &PageView::milliwatts);
  }
  return decoded;
}

DecodedModule decode_sff8472(const ModuleMemory& memory) {
  const PageView page(memory, 0);
  const bool copper = page.bit(8, 2) || page.byte(2) == 0x21 || page.byte(2) == 0x22;
  DecodedModule decoded{.module = {.kind = copper ? CableKind::copper : CableKind::optical,
                                   .vendor = page.name(20),
                                   .part = page.name(40),
                                   .serial = page.name(68)},
                        .checksum_matches = page.sums_up(0, 63)};
  const PageView monitors(memory, 1);
  if (!page.bit(92, 6)) {
    return decoded;
  }
  if (!monitors || page.bit(92, 4)) {
    decoded.no_power_reason = monitors ? "the module needs external calibration: use `ethtool -m`"
                                       : "address A2h, which holds it, is missing";
    return decoded;
  }
  constexpr std::size_t start = module_page_bytes;
  ModuleReading& module = decoded.module;
  decoded.tx_monitor = TxMonitor::declared;
  module.tx_disabled = monitors.bit(start + 110, 7) || monitors.bit(start + 110, 6);  // by its pin, or by software
  module.tx_fault = monitors.bit(start + 110, 2);
  module.temperature_c = monitors.celsius(start + 96);
  decoded.laser_bias = monitors.lanes(start + 100, 1);
  module.tx_mw = monitors.lanes(start + 102, 1);
  module.rx_mw = monitors.lanes(start + 104, 1);
  module.temperature_limits = monitors.limits(start, &PageView::celsius);
  module.tx_limits = monitors.limits(start + 24, &PageView::milliwatts);
  module.rx_limits = monitors.limits(start + 32, &PageView::milliwatts);
  return decoded;
}

/// Half a page, but for the bytes from `skip_from` to below `skip_to`.
std::string fetch_around(const ModuleBus& bus, int page, std::size_t skip_from, std::size_t skip_to) {
  const std::size_t start = skip_from / module_page_bytes * module_page_bytes;
  std::string bytes = bus({page, start, skip_from - start});
  bytes.append(skip_to - skip_from, '\0');
  return bytes + bus({page, skip_to, start + module_page_bytes - skip_to});
}

}  // namespace

ModuleMemory split_linear_dump(std::string_view bytes, std::string_view source) {
  const MemoryMap map = form_of_module(bytes, source).map;
  if (bytes.size() % module_page_bytes != 0) {
    throw InputError(source, fmt::format("truncated: an EEPROM dump is whole pages of 128 bytes, and this has {} bytes",
                                         bytes.size()));
  }
  ModuleMemory memory{.lower = std::string(bytes.substr(0, module_page_bytes))};
  const auto page_count = static_cast<int>(bytes.size() / module_page_bytes) - 1;
  for (int page = 0; page < std::min(page_count, cmis_lane_page + 1); ++page) {
    memory.pages[page] = bytes.substr((page + 1) * module_page_bytes, module_page_bytes);
  }
  // A short CMIS dump is pages 00h-02h, 10h and 11h; the last starts with a data path's state, from 1 to 7.
  if (map == MemoryMap::cmis && page_count == 5) {
    if (const unsigned state = PageView(memory, 4).byte(128) & 0x0FU; state >= 1 && state <= 7) {
      memory.pages[cmis_lane_page] = memory.pages[4];
    }
  }
  return memory;
}

std::string_view module_standard(const ModuleMemory& memory, std::string_view source) {
  const MemoryMap map = form_of_module(memory.lower, source).map;
  return map == MemoryMap::cmis ? "CMIS" : map == MemoryMap::sff8636 ? "SFF-8636" : "SFF-8472";
}

void decode_module_memory(const ModuleMemory& memory, std::string_view source, PhysicalReading& reading) {
  if (memory.lower.size() != module_page_bytes) {
    throw InputError(source, fmt::format("truncated: the lower page has {} of 128 bytes", memory.lower.size()));
  }
  const ModuleForm& form = form_of_module(memory.lower, source);
  for (const auto& [page, bytes] : memory.pages) {
    if (bytes.size() != module_page_bytes) {
      throw InputError(source,
                       fmt::format("truncated or damaged: page {:02X}h has {} bytes, not 128", page, bytes.size()));
    }
  }
  if (!memory.pages.contains(0)) {
    throw InputError(source, "truncated: it lacks bytes 128-255 (page 00h)");
  }
  DecodedModule decoded = form.map == MemoryMap::cmis      ? decode_cmis(memory)
                          : form.map == MemoryMap::sff8636 ? decode_sff8636(memory)
                                                           : decode_sff8472(memory);
  ModuleReading& module = decoded.module;
  // Working modules do ship with a wrong checksum, so that alone refuses nothing.
  if (!decoded.checksum_matches) {
    if (const std::string identity = module_identity(module); printable(identity) != identity) {
      throw InputError(source, "not a module's EEPROM: its checksum is wrong and its vendor's name is not text");
    }
    reading.uncollected.push_back({"the module's identity", "shown as read, though its checksum does not match"});
  }
  module.form = form.name;
  settle_module(module, decoded.laser_bias, decoded.lane_use, decoded.tx_monitor);
  if (module.kind == CableKind::optical && module.rx_mw.empty()) {
    reading.uncollected.push_back({"lane power", std::string(decoded.no_power_reason)});
  }
  reading.module = std::move(module);
}

ModuleMemory fetch_module_memory(const ModuleBus& bus) {
  const MemoryMap map = form_of_module(bus({.length = 1}), "the module").map;
  ModuleMemory memory{.lower = map == MemoryMap::sff8472   ? bus({.length = module_page_bytes})
                               : map == MemoryMap::sff8636 ? fetch_around(bus, 0, 3, 22)
                                                           : fetch_around(bus, 0, 4, 14)};
  const auto upper = [&](int page) { return bus({page, module_page_bytes, module_page_bytes}); };
  memory.pages[0] = upper(0);
  const PageView first(memory, 0);
  try {
    if (map == MemoryMap::sff8472 && first.bit(92, 6)) {
      constexpr std::size_t flags_offset = 112;
      memory.pages[1] = bus({0, 0, flags_offset, true}) + std::string(module_page_bytes - flags_offset, '\0');
    } else if (map == MemoryMap::sff8636 && !first.bit(2, 2)) {
      memory.pages[3] = upper(3);
    } else if (map == MemoryMap::cmis && !first.bit(2, 7)) {
      memory.pages[1] = upper(1);
      memory.pages[2] = upper(2);
      memory.pages[cmis_lane_page] = fetch_around(bus, cmis_lane_page, 134, 154);
    }
  } catch (const std::system_error&) {
    return memory;  // some drivers reach only page 0; decoding says what that leaves out
  }
  return memory;
}

}  // namespace fabric_probe
