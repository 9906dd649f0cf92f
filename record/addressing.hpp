#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "record/inventory.hpp"

namespace fabric_probe {

/// The entry that NCCL would use with these settings. On RoCE that is NCCL_IB_GID_INDEX if set, even where that entry
/// is empty, and 0 where no entry is of the wanted kind.
std::optional<int> choose_gid_index(LinkLayer layer, std::span<const GidEntry> gids,
                                    const std::map<std::string, std::string>& nccl_settings);

bool is_ipv4_mapped(const Gid& gid);
bool is_link_local(const Gid& gid);
/// As an IPv6 address.
std::string to_text(const Gid& gid);
std::optional<Gid> parse_gid(std::string_view text);
/// IPv6, or IPv4 in the mapped form that a GID has.
std::optional<Gid> parse_ip_address(std::string_view text);

inline constexpr int ipv4_mapped_prefix_bits = 96;
/// With all but the first `prefix_bits` cleared.
Gid network_of(Gid gid, int prefix_bits);

struct PkeyIndices {
  int first = 0;
  int second = 0;
};

inline constexpr int pkey_full_member = 0x8000;
inline constexpr int pkey_partition_bits = 0x7FFF;

/// The entry of the partition table that NCCL would use with these settings: NCCL_IB_PKEY, or 0.
int job_pkey_index(const std::map<std::string, std::string>& nccl_settings);

/// A partition that both ports belong to, at least one as a full member: that of `wanted` if it will do. Index 0 where
/// a table is unknown.
std::optional<PkeyIndices> shared_pkey(const PortInventory& first, const PortInventory& second,
                                       PkeyIndices wanted = {});

}  // namespace fabric_probe
