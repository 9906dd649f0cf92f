#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "record/addressing.hpp"
#include "record/run_record.hpp"
#include "triage/log_reader.hpp"
#include "triage/triage.hpp"

// Made-up lines, and ways to triage them.

namespace fabric_probe::logs {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using LogTexts = std::vector<std::pair<std::string, std::string>>;

inline RunResult triage_texts(const LogTexts& files, const TriageOptions& options = {}, std::size_t chunk = 4096) {
  LogReader reader;
  for (const auto& [name, text] : files) {
    reader.begin_file(name);
    for (std::size_t start = 0; start < text.size(); start += chunk) {
      reader.feed(std::string_view(text).substr(start, chunk));
    }
    reader.end_file();
  }
  return triage(reader.facts(), options);
}

inline RunResult triage_text(const std::string& text, const TriageOptions& options = {}) {
  return triage_texts({{"job.log", text}}, options);
}

/// "code:host,host" for each finding.
inline std::string log_outcome(const RunResult& result) {
  std::string text;
  for (const Finding& finding : result.findings) {
    text += fmt::format("{}{}:", text.empty() ? "" : " ", name_of(finding.code));
    for (const std::string& host : finding.hosts) {
      text += (text.ends_with(':') ? "" : ",") + host;
    }
  }
  return text;
}

inline std::string nccl_says(int host, std::string_view text) {
  return fmt::format("n{}:57:59 [0] {}\n", host, text);
}

inline std::string ports_announced(int host, std::string_view ports = "[0]mlx5_1:1/IB [1]mlx5_0:1/IB") {
  return nccl_says(host, fmt::format("NCCL INFO NET/IB : Using {} [RO]; OOB eth0:192.0.2.{}<0>", ports, host));
}

/// Hosts n1 and up, with one rank each.
inline std::string job_start(int hosts = 4) {
  std::string text;
  for (int host = 1; host <= hosts; ++host) {
    text += ports_announced(host) +
            nccl_says(host, fmt::format("NCCL INFO comm 0x55 rank {} nranks {} cudaDev 0 busId 7000 - Init COMPLETE",
                                        host - 1, hosts));
  }
  return text;
}

inline std::string gave_up_on(int peer, std::initializer_list<int> hosts, std::string_view more = "hca mlx5_0",
                              int status = 12) {
  std::string text;
  for (const int host : hosts) {
    text += nccl_says(host, fmt::format("net_ib.cc:1984 NCCL WARN NET/IB: Got completion from peer 192.0.2.{}<43767> "
                                        "with status={} opcode=1 len=0 vendor err 129 (Send) {}",
                                        peer, status, more));
  }
  return text;
}

inline std::string ranks_timed_out(std::initializer_list<int> ranks) {
  std::string text;
  for (const int rank : ranks) {
    text += fmt::format(
        "[rank{0}]:[E626 06:24:44.903881913 ProcessGroupNCCL.cpp:616] [Rank {0}] Watchdog caught collective operation "
        "timeout: WorkNCCL(SeqNum=808, OpType=ALLREDUCE)\n",
        rank);
  }
  return text;
}

inline std::string kernel_says(int host, std::string_view text, std::string_view when = "Jun 26 06:14:00") {
  return fmt::format("{} n{} kernel: {}\n", when, host, text);
}

inline RunRecord saved_run_of(int hosts) {
  RunRecord run;
  for (int host = 1; host <= hosts; ++host) {
    const PortInventory port{.device = "mlx5_4",
                             .firmware = host <= 2 ? "28.39" : "28.41",
                             .gids = {{3, *parse_gid(fmt::format("::ffff:198.51.100.{}", host))}},
                             .netdev = "ib4"};
    run.links.push_back({.node = static_cast<NodeIndex>(run.nodes.size()),
                         .switch_port = SwitchPort{host <= 3 ? "leaf0" : "leaf1", host}});
    run.nodes.push_back(
        {.host = fmt::format("n{}", host), .kernel = host <= 2 ? "6.8.0-31" : "6.8.0-40", .ports = {port}});
  }
  return run;
}

inline bool suggests_link_test(const Finding& finding) {
  return finding.next_step.find("--per-link") != std::string::npos;
}

}  // namespace fabric_probe::logs
