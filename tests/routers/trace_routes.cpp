// Runs the real tracer as the user nobody. Usage: trace_routes SOURCE_GID TRAFFIC_CLASS
// Each line of input is a request: LIMIT_SECONDS, then PEER_GID FLOW_LABEL CHECK_HASHING for each query.
// Each line of output is the list of traces, as the journal stores them.

#include <grp.h>
#include <unistd.h>

#include <iostream>
#include <sstream>
#include <string>

#include "probes/routes/socket_wire.hpp"
#include "probes/routes/tracer.hpp"
#include "record/addressing.hpp"
#include "record/stored/struct_writer.hpp"

namespace fabric_probe {
namespace {

TraceRequest request_in(const std::string& line) {
  std::istringstream words(line);
  double limit_s = 0;
  words >> limit_s;
  TraceRequest request{.limit = Seconds{limit_s}};
  RouteQuery query;
  for (std::string peer; words >> peer >> query.flow_label >> query.check_hashing;) {
    query.peer = parse_gid(peer).value_or(Gid{});
    request.queries.push_back(query);
  }
  return request;
}

void serve_traces(const TraceSource& source) {
  Tracer tracer;
  for (std::string line; std::getline(std::cin, line);) {
    const auto trace = [&] {  // its sockets are closed before the test reads the reply
      SocketWire wire([&](PortIndex /*port*/) { return source; });
      return tracer.trace(request_in(line), wire);
    };
    stored::StructWriter json;
    json.write(trace());
    std::cout << json.pending() << '\n' << std::flush;
  }
}

}  // namespace
}  // namespace fabric_probe

int main(int argc, char** argv) {
  constexpr uid_t nobody = 65534;
  const auto source = argc == 3 ? fabric_probe::parse_gid(argv[1]) : std::nullopt;
  if (!source || setgroups(0, nullptr) != 0 || setgid(nobody) != 0 || setuid(nobody) != 0) {
    std::cerr << "trace_routes needs a source, a traffic class, and root's right to become nobody\n";
    return 64;
  }
  fabric_probe::serve_traces({*source, static_cast<std::uint8_t>(std::stoi(argv[2]))});
  return 0;
}
