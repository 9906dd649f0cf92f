#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "triage/fact_keeper.hpp"
#include "triage/line_prefix.hpp"

// Which host wrote a line.

namespace fabric_probe::logs {

/// The process that wrote a line, where its prefix says.
struct Writer {
  std::optional<ProcessTag> tag;
  HostFacts* known_host = nullptr;
};

/// Where other output runs into a host's name, the process id tells which known host ends it.
Writer writer_in(FactKeeper& keeper, std::string_view prefix);

/// Notes that it runs the job. Null where the writer is unknown, or there is no room.
HostFacts* host_of(FactKeeper& keeper, const Writer& writer);

/// The key of the host that a system logger names; empty where the line does not say.
std::string logging_host(FactKeeper& keeper, std::string_view text);

}  // namespace fabric_probe::logs
