#pragma once

#include <span>
#include <string_view>

#include "record/dossier.hpp"
#include "record/run_record.hpp"

// Looking up switches, their cables and hosts. A pointer is null where the run has no such thing.

namespace fabric_probe {

/// "leaf3-0" for a link on "leaf3-0:p13"; empty where its switch is unknown. The view points into the link.
std::string_view switch_of(const LinkResult& link);

const SwitchLinkResult* switch_link_with_id(const RunResult& result, std::string_view id);

inline bool ends_on(const SwitchLink& link, std::string_view switch_name) {
  return link.one_end.place.switch_name == switch_name || link.other_end.place.switch_name == switch_name;
}

/// Whether a router answered the trace from the address of one of these ends, and named no other port.
bool enters_by_any(const Trace& trace, std::span<const SwitchLinkEnd> ends);

/// That of any of the host's ports, for what they share.
const PortDossier* dossier_of_host(const RunRecord& record, std::string_view host);

}  // namespace fabric_probe
