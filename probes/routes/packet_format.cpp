#include "probes/routes/packet_format.hpp"

#include <algorithm>
#include <string_view>

#include "support/text.hpp"

namespace fabric_probe {
namespace {

using PacketBytes = std::span<const std::uint8_t>;

constexpr std::size_t serial_offset = 56;
constexpr std::uint32_t trace_signature = 0x6670'7472;  // "fptr"

std::uint32_t big_endian_number(PacketBytes bytes) {
  std::uint32_t number = 0;
  for (const std::uint8_t byte : bytes) {
    number = number << 8 | byte;
  }
  return number;
}

void put_big_endian(TracePayload& payload, std::size_t offset, std::uint32_t number) {
  for (std::size_t byte = 0; byte < 4; ++byte) {
    payload[offset + byte] = static_cast<std::uint8_t>(number >> (24 - 8 * byte));
  }
}

bool has_sound_checksum(PacketBytes extension) {
  std::uint32_t sum = 0;
  for (std::size_t at = 0; at < extension.size(); ++at) {
    sum += static_cast<std::uint32_t>(extension[at]) << (at % 2 == 0 ? 8 : 0);
  }
  const bool was_sent = big_endian_number(extension.subspan(2, 2)) != 0;
  return !was_sent || sum % 0xffff == 0;
}

/// An interface object holds, in this order, those of index, address, name and MTU that its type's low bits announce.
std::string name_in_interface_object(std::uint8_t type, PacketBytes body) {
  constexpr int has_index = 8;
  constexpr int has_address = 4;
  constexpr int has_name = 2;
  constexpr std::uint32_t ipv4_family = 1;
  std::size_t at = (type & has_index) != 0 ? 4 : 0;
  if ((type & has_address) != 0) {
    at += at + 2 <= body.size() && big_endian_number(body.subspan(at, 2)) == ipv4_family ? 8 : 20;
  }
  if ((type & has_name) == 0 || at >= body.size() || body[at] == 0 || at + body[at] > body.size()) {
    return {};
  }
  const PacketBytes padded = body.subspan(at + 1, body[at] - 1U);  // the length counts its own byte
  return printable(std::string(padded.begin(), std::ranges::find(padded, 0)));
}

}  // namespace

TracePayload payload_of(const TracePacket& packet) {
  TracePayload payload{};
  if (packet.queue_pair) {
    // A base transport header. Most packets of a long RDMA write have this opcode, which some switches hash.
    constexpr std::uint32_t write_middle = 0x07;
    constexpr std::uint32_t migrated = 0x40;
    constexpr std::uint32_t default_pkey = 0xffff;
    put_big_endian(payload, 0, write_middle << 24 | migrated << 16 | default_pkey);
    put_big_endian(payload, 4, *packet.queue_pair & 0xff'ffff);
  }
  put_big_endian(payload, serial_offset, packet.serial);
  put_big_endian(payload, serial_offset + 4, trace_signature);
  return payload;
}

std::optional<std::uint32_t> serial_in(PacketBytes quoted) {
  if (quoted.size() < serial_offset + 8 || big_endian_number(quoted.subspan(serial_offset + 4, 4)) != trace_signature) {
    return std::nullopt;
  }
  return big_endian_number(quoted.subspan(serial_offset, 4));
}

std::string incoming_port_name_in(PacketBytes quoted, bool ipv4) {
  // RFC 4884 pads a short packet to 128 bytes, and ours are short, so the extension's place is fixed.
  const std::size_t offset = 128 - 8 - (ipv4 ? 20 : 40);
  constexpr int extension_version = 2;
  constexpr std::size_t header_bytes = 4;
  if (quoted.size() < offset + header_bytes || quoted[offset] >> 4 != extension_version ||
      !has_sound_checksum(quoted.subspan(offset))) {
    return {};
  }
  constexpr int interface_class = 2;
  constexpr int incoming_role = 0;
  for (PacketBytes objects = quoted.subspan(offset + header_bytes); objects.size() >= header_bytes;) {
    const std::size_t length = big_endian_number(objects.first(2));
    if (length < header_bytes || length > objects.size()) {
      break;
    }
    if (objects[2] == interface_class && objects[3] >> 6 == incoming_role) {
      return name_in_interface_object(objects[3], objects.subspan(header_bytes, length - header_bytes));
    }
    objects = objects.subspan(length);
  }
  return {};
}

}  // namespace fabric_probe
