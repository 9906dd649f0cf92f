#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "record/inventory.hpp"

namespace fabric_probe {

/// The entry that NCCL would use with these settings: NCCL_IB_GID_INDEX if set, even where that entry is empty.
std::optional<int> choose_gid_index(LinkLayer layer, std::span<const GidEntry> gids,
                                    const std::map<std::string, std::string>& nccl_settings);

bool is_ipv4_mapped(const Gid& gid);
bool is_link_local(const Gid& gid);
/// As an IPv6 address.
std::string to_text(const Gid& gid);

struct PkeyIndices {
  int first = 0;
  int second = 0;
};

/// A partition that both ports belong to, at least one as a full member. Index 0 where a table is unknown.
std::optional<PkeyIndices> shared_pkey(const PortInventory& first, const PortInventory& second);

}  // namespace fabric_probe
