#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "record/stored/pairs_tests.hpp"

// What one log of nccl-tests or perftest says. A log may hold several runs, and a launcher's prefix on each line.

namespace fabric_probe::stored {

struct NcclTestRun {
  TestSetup setup;
  std::vector<std::string> hosts;  // empty where it failed before it listed its ranks
  std::optional<Gbps> bus_bandwidth;
  bool has_wrong_values = false;
  bool has_cuda_failure = false;
  std::string first_error;
};

struct PerftestRun {
  std::string program;  // "ib_write_bw"
  std::string device;
  bool is_server = false;
  bool is_bidirectional = false;
  std::string local_address;  // "LID 0x1a" or, on RoCE, the IP address; empty where it never connected
  std::string remote_address;
  std::map<std::uint64_t, std::vector<double>> gbps_by_size;
  std::string first_error;
};

std::vector<NcclTestRun> parse_nccl_tests_log(std::string_view text);
/// Bandwidth tests only.
std::vector<PerftestRun> parse_perftest_log(std::string_view text);

}  // namespace fabric_probe::stored
