#include "record/addressing.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <tuple>

#include "support/text.hpp"

namespace fabric_probe {
namespace {

using NcclSettings = std::map<std::string, std::string>;

std::string_view nccl_text(const NcclSettings& settings, const std::string& name) {
  const auto found = settings.find(name);
  return found == settings.end() ? std::string_view() : found->second;
}

/// As leniently as NCCL reads it: any base, and whatever follows the digits is ignored.
int nccl_integer(const NcclSettings& settings, const std::string& name, int fallback) {
  const std::string text(nccl_text(settings, name));
  if (text.empty()) {
    return fallback;
  }
  const long long value = std::strtoll(text.c_str(), nullptr, 0);
  return value < INT_MIN || value > INT_MAX ? fallback : static_cast<int>(value);
}

struct GidRange {
  Gid base{};
  int prefix_bits = 0;  // 0 holds every address

  bool holds(const Gid& gid) const { return network_of(gid, prefix_bits) == network_of(base, prefix_bits); }
};

GidRange wanted_gid_range(const NcclSettings& settings, bool ipv4) {
  const auto parts = split(nccl_text(settings, "NCCL_IB_ADDR_RANGE"), '/');
  if (parts.size() != 2) {
    return {};
  }
  const auto base = parse_gid((ipv4 ? "::ffff:" : "") + std::string(parts[0]));
  const auto bits = parse_unsigned(parts[1]);
  if (!base || !bits || *bits > (ipv4 ? 32U : 128U)) {
    return {};
  }
  return {*base, static_cast<int>(*bits) + (ipv4 ? ipv4_mapped_prefix_bits : 0)};
}

/// Index 0, unless the subnet manager has published a LID for routers (FLID) in bytes 4 and 5 of another entry.
int infiniband_gid_index(std::span<const GidEntry> gids, const NcclSettings& settings) {
  const int routable = nccl_integer(settings, "NCCL_IB_ROUTABLE_FLID_GID_INDEX", 1);
  const auto entry = std::ranges::find(gids, routable, &GidEntry::index);
  return entry != gids.end() && (entry->gid[4] != 0 || entry->gid[5] != 0) ? routable : 0;
}

int roce_gid_index(std::span<const GidEntry> gids, const NcclSettings& settings) {
  const bool ipv4 = nccl_text(settings, "NCCL_IB_ADDR_FAMILY") != "AF_INET6";
  const GidRange range = wanted_gid_range(settings, ipv4);
  const GidType wanted_type =
      nccl_integer(settings, "NCCL_IB_ROCE_VERSION_NUM", 2) == 1 ? GidType::roce_v1 : GidType::roce_v2;
  std::optional<int> other_version;
  for (const GidEntry& entry : gids) {
    if (is_ipv4_mapped(entry.gid) != ipv4 || is_link_local(entry.gid) || !range.holds(entry.gid)) {
      continue;
    }
    if (entry.type == wanted_type) {
      return entry.index;
    }
    other_version = other_version.value_or(entry.index);
  }
  return other_version.value_or(0);
}

}  // namespace

std::optional<int> choose_gid_index(LinkLayer layer, std::span<const GidEntry> gids,
                                    const std::map<std::string, std::string>& nccl_settings) {
  // NCCL consults NCCL_IB_GID_INDEX on RoCE only.
  const int forced = nccl_integer(nccl_settings, "NCCL_IB_GID_INDEX", -1);
  if (layer != LinkLayer::infiniband && forced >= 0) {
    return forced;
  }
  if (gids.empty()) {
    return std::nullopt;
  }
  return layer == LinkLayer::infiniband ? infiniband_gid_index(gids, nccl_settings)
                                        : roce_gid_index(gids, nccl_settings);
}

bool is_ipv4_mapped(const Gid& gid) {
  return network_of(gid, ipv4_mapped_prefix_bits) == Gid{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};
}

bool is_link_local(const Gid& gid) {
  return network_of(gid, 64) == Gid{0xFE, 0x80};
}

std::string to_text(const Gid& gid) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(AF_INET6, gid.data(), text.data(), text.size());
  return text.data();
}

std::optional<Gid> parse_gid(std::string_view text) {
  Gid gid{};
  if (inet_pton(AF_INET6, std::string(trim(text)).c_str(), gid.data()) != 1) {
    return std::nullopt;
  }
  return gid;
}

std::optional<Gid> parse_ip_address(std::string_view text) {
  return parse_gid(std::string(text.find(':') == std::string_view::npos ? "::ffff:" : "").append(text));
}

Gid network_of(Gid gid, int prefix_bits) {
  for (std::uint8_t& byte : gid) {
    byte &= static_cast<std::uint8_t>(0xFF00 >> std::clamp(prefix_bits, 0, 8));
    prefix_bits -= 8;
  }
  return gid;
}

int job_pkey_index(const std::map<std::string, std::string>& nccl_settings) {
  return nccl_integer(nccl_settings, "NCCL_IB_PKEY", 0);
}

std::optional<PkeyIndices> shared_pkey(const PortInventory& first, const PortInventory& second, PkeyIndices wanted) {
  if (first.pkeys.empty() || second.pkeys.empty()) {
    return PkeyIndices{};
  }
  // The ranking is symmetric, so that both ends choose the same partition whichever of them asks.
  std::optional<std::tuple<bool, int, int>> best_rank;
  std::optional<PkeyIndices> best;
  for (const PkeyEntry& ours : first.pkeys) {
    for (const PkeyEntry& theirs : second.pkeys) {
      const int partition = ours.pkey & pkey_partition_bits;
      const bool can_talk = partition != 0 && partition == (theirs.pkey & pkey_partition_bits) &&
                            ((ours.pkey | theirs.pkey) & pkey_full_member) != 0;
      const std::tuple rank(ours.index != wanted.first || theirs.index != wanted.second, ours.index + theirs.index,
                            partition);
      if (can_talk && (!best_rank || rank < *best_rank)) {
        best_rank = rank;
        best = PkeyIndices{ours.index, theirs.index};
      }
    }
  }
  return best;
}

}  // namespace fabric_probe
