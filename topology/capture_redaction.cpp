// Reports replace an address with a mere label. A capture must still be read as a machine, so here each keeps its form.

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "record/addressing.hpp"
#include "support/text.hpp"
#include "topology/capture.hpp"
#include "topology/port_state.hpp"
#include "topology/sysfs.hpp"
#include "topology/sysfs_adapters.hpp"

namespace fabric_probe {
namespace {

namespace fs = std::filesystem;

/// "fe80:0000:...", as sysfs writes GIDs and GUIDs.
std::string in_groups_of_four(std::span<const std::uint8_t> bytes) {
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    text += fmt::format("{}{:02x}{:02x}", at == 0 ? "" : ":", bytes[at], bytes[at + 1]);
  }
  return text;
}

class CaptureRedactor {
 public:
  explicit CaptureRedactor(const CapturedTree& tree) : tree_(tree) {}

  CapturedTree run() {
    CapturedTree redacted;
    for (const auto& [path, entry] : tree_) {
      const bool is_file = entry.kind == CapturedEntry::Kind::file;
      redacted[without_long_numbers(path)] = {
          entry.kind, is_file ? content_of(path, entry.content) : without_long_numbers(entry.content)};
    }
    return redacted;
  }

 private:
  std::string content_of(const fs::path& path, const std::string& content) {
    const std::string name = path.filename();
    const std::string folder = path.parent_path().filename();
    const std::string_view text = trim(content);
    const bool is_answer = *path.begin() == sysfs::answers_folder;
    if (text.empty()) {
      return content;
    }
    if (is_answer && name == "host") {
      return "anonhost1\n";
    }
    if (is_answer && name == "nccl.conf") {
      return settings(text);
    }
    if (is_answer && folder == "networks") {
      return network(text) + '\n';
    }
    if (folder == "gids") {
      return gid(text, path.parent_path().parent_path() / "link_layer") + '\n';
    }
    if (name.ends_with("_guid")) {
      return in_groups_of_four(std::span<const std::uint8_t>(with_alias_id({}, parse_guid(text))).last(8)) + '\n';
    }
    // Some vendors' board ids are such numbers too, and name only the model. Configuration space is not text.
    return name == "board_id" || name == "config" ? content : without_long_numbers(content);
  }

  /// Interface names such as enx0c42a1b2c3d4, a hypervisor's device ids, and the GUIDs in NCCL's files.
  std::string without_long_numbers(std::string_view text) {
    constexpr std::size_t mac_digits = 12;
    constexpr std::string_view hex_digits = "0123456789abcdefABCDEF";
    std::string redacted;
    while (!text.empty()) {
      const std::size_t digits = std::min(text.find_first_not_of(hex_digits), text.size());
      const std::string_view piece = text.substr(0, std::max<std::size_t>(digits, 1));
      if (digits >= mac_digits) {
        redacted +=
            fmt::format("{:0{}x}", numbers_.try_emplace(to_lower(piece), numbers_.size() + 1).first->second, digits);
      } else {
        redacted += piece;
      }
      text.remove_prefix(piece.size());
    }
    return redacted;
  }

  /// With the alias of a GUID as its second half. Zero means "unset", and stays.
  Gid with_alias_id(Gid address, std::uint64_t guid) {
    constexpr std::uint64_t locally_administered = 0x0200'0000'0000'0000;
    std::uint64_t alias =
        guid == 0 ? 0 : locally_administered + guids_.try_emplace(guid, guids_.size() + 1).first->second;
    for (std::size_t byte = address.size(); byte-- > address.size() / 2; alias >>= 8) {
      address[byte] = static_cast<std::uint8_t>(alias);
    }
    return address;
  }

  /// Two addresses share as many leading bits afterwards as before, and nothing else of them is left: the first
  /// address to reach each fork takes the way of a made-up one.
  Gid alias_address(const Gid& address) {
    constexpr Gid made_up_ipv4{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 10, 0, 0, 1};
    constexpr Gid made_up_ipv6{0x20, 0x01, 0x0d, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
    const bool is_ipv4 = is_ipv4_mapped(address);
    const Gid& made_up = is_ipv4 ? made_up_ipv4 : made_up_ipv6;
    Gid alias = address;
    for (int bit = is_ipv4 ? ipv4_mapped_prefix_bits : 0; bit < 128; ++bit) {
      const auto byte = static_cast<std::size_t>(bit / 8);
      const auto difference = static_cast<std::uint8_t>((address[byte] ^ made_up[byte]) & (0x80 >> bit % 8));
      alias[byte] ^= flips_.try_emplace({network_of(address, bit), bit}, difference).first->second;
    }
    return alias;
  }

  std::string gid(std::string_view text, const fs::path& link_layer_file) {
    const Gid address = parse_gid(text).value_or(Gid{});
    const auto layer = tree_.find(link_layer_file.string());
    const bool is_ethernet = layer != tree_.end() && to_lower(trim(layer->second.content)) == "ethernet";
    // An InfiniBand prefix is local to its fabric, and the choice of a GID reads it.
    const bool is_ip_address = is_ethernet && address != Gid{} && !is_link_local(address);
    return in_groups_of_four(is_ip_address ? alias_address(address) : with_alias_id(address, interface_id_of(address)));
  }

  /// "192.0.2.0/24", or the same of IPv6.
  std::string network(std::string_view text) {
    const auto parts = split(text, '/');
    const auto base = parse_ip_address(parts.front());
    const auto bits = parts.size() == 2 ? parse_unsigned(parts.back()) : std::nullopt;
    if (!base || !bits || *bits > 128) {
      return {};
    }
    return network_text(alias_address(*base), static_cast<int>(*bits));
  }

  std::string settings(std::string_view text) {
    constexpr std::string_view range = "NCCL_IB_ADDR_RANGE=";
    std::string redacted;
    for (const std::string_view line : split(text, '\n')) {
      redacted += line.starts_with(range) ? std::string(range) + network(line.substr(range.size()))
                                          : without_long_numbers(line);
      redacted += '\n';
    }
    return redacted;
  }

  const CapturedTree& tree_;
  std::map<std::string, std::size_t> numbers_;
  std::map<std::uint64_t, std::uint64_t> guids_;
  std::map<std::pair<Gid, int>, std::uint8_t> flips_;  // by the bits that come before
};

}  // namespace

CapturedTree redact_capture(const CapturedTree& tree) {
  return CaptureRedactor(tree).run();
}

}  // namespace fabric_probe
