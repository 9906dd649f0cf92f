// ibsim_paths SENDER_GUID RECEIVER_GUID
//
// What the collector reads for a job of these two links and the node that it runs on: a line for each switch with the
// ports whose counters it read, then the exit ports that the forwarding tables give.

#include <iostream>

#include "probes/far_end/management_port.hpp"
#include "probes/switches/switch_collector.hpp"

int main(int count, char** arguments) try {
  using namespace fabric_probe;
  if (count != 3) {
    std::cerr << "usage: ibsim_paths SENDER_GUID RECEIVER_GUID\n";
    return 64;
  }
  constexpr Seconds limit{30};
  const AdapterPair pair{std::stoull(arguments[1], nullptr, 16), std::stoull(arguments[2], nullptr, 16)};
  const auto collector = make_infiniband_collector();
  const SweepScope scope{{{pair.sender_guid, pair.receiver_guid, active_infiniband_ports().at(0).guid}}};
  for (const SweptNode& node : collector->sweep(scope, limit).nodes) {
    std::cout << node.name;
    for (const SweptPort& port : node.ports) {
      std::cout << (port.counts.symbol_errors ? " " + std::to_string(*port.number) : "");
    }
    std::cout << '\n';
  }
  const std::vector<ForwardingPath> paths = collector->forwarding_paths({&pair, 1}, limit);
  for (const int port : paths.at(0)) {
    std::cout << port << ' ';
  }
  std::cout << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
