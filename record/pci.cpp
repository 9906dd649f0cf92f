#include "record/pci.hpp"

#include <fmt/compile.h>

#include "support/text.hpp"

namespace fabric_probe {

std::optional<PciAddress> parse_pci_address(std::string_view text) {
  const auto parts = split(trim(text), ':');
  const auto slot = split(parts.back(), '.');
  if (parts.size() < 2 || parts.size() > 3 || slot.size() != 2) {
    return std::nullopt;
  }
  const auto domain = parse_unsigned(parts.size() == 3 ? parts[0] : "0", 16);
  const auto bus = parse_unsigned(parts[parts.size() - 2], 16);
  const auto device = parse_unsigned(slot[0], 16);
  const auto function = parse_unsigned(slot[1], 16);
  if (!domain || !bus || !device || !function || *domain > UINT32_MAX || *bus > 0xFF || *device > 0xFF ||
      *function > 0xFF) {
    return std::nullopt;
  }
  return PciAddress{static_cast<std::uint32_t>(*domain), static_cast<std::uint8_t>(*bus),
                    static_cast<std::uint8_t>(*device), static_cast<std::uint8_t>(*function)};
}

std::string to_text(const PciAddress& address) {
  // Compiled, since a large run stores millions of addresses.
  return fmt::format(FMT_COMPILE("{:04x}:{:02x}:{:02x}.{:x}"), address.domain, address.bus, address.device,
                     address.function);
}

std::string to_text(const PcieLink& link) {
  return fmt::format("{:g} GT/s x{}", link.gigatransfers_per_s, link.lanes);
}

}  // namespace fabric_probe
