#include "tests/triage/log_texts.hpp"

// Kinds of line that logs in public threads showed to be misread, restated.

namespace fabric_probe::logs {
namespace {

constexpr const char* training_step = "step 5 loss=2.1\n";

TEST(RealWordings, AComplaintWithNoLevelCountsUnlessTheJobWentOn) {
  for (const std::string line :
       {"Couldn't exchange keys with the server", " Unable to bind the listening socket",
        "12: Failed to map the doorbell page", "[1,3]<stderr>:Could not reach the store",
        "prterun was unable to start the application", "[rank2]: Cannot open the shard list"}) {
    SCOPED_TRACE(line);
    for (const std::string& before : {job_start(), std::string(training_step), std::string()}) {
      const RunResult result = triage_text(before + line + "\n");
      ASSERT_EQ(log_outcome(result), "unattributed:");
      EXPECT_THAT(result.findings[0].evidence.front(), HasSubstr(line.substr(line.size() - 16)));
    }
    EXPECT_EQ(triage_text(line + "\n" + job_start()).verdict, Verdict::healthy);
    EXPECT_EQ(triage_text(job_start() + line + "\n" + training_step).verdict, Verdict::healthy);
    EXPECT_EQ(triage_text(line + "\n" + training_step).verdict, Verdict::incomplete);  // still no known program's log
  }
}

TEST(RealWordings, TheSameWordsInAWarningOrInsideASentenceAreNoComplaint) {
  for (const std::string line :
       {"WARNING: Could not find a faster kernel", "was unable to find any relevant network interfaces:",
        "prompt: Cannot wait to see you", "    raise ValueError(\"Unable to parse\")"}) {
    EXPECT_EQ(triage_text(job_start() + line + "\n").verdict, Verdict::healthy) << line;
  }
}

TEST(RealWordings, LibfabricsWarningsAreItsErrorsExceptWhileItLooksForParts) {
  const auto warns = [](std::string_view part, std::string_view text) {
    return fmt::format("libfabric:57:1700000000::{}:f():9<warn> {}\n", part, text);
  };
  EXPECT_EQ(log_outcome(triage_text(warns("efa:cq", "cannot grow the receive pool"))), "unattributed:");
  EXPECT_EQ(log_outcome(triage_text(warns("efa:cq", "cannot grow the receive pool") + training_step)), "");
  EXPECT_EQ(log_outcome(triage_text(warns("efa:mr", "Unable to register MR: Cannot allocate memory"))), "memlock:");
  EXPECT_EQ(triage_text(warns("core:core", "Failed to load the gdrcopy library")).verdict, Verdict::healthy);
}

TEST(RealWordings, AStuckQueueOrATimeOutInAnAdaptersDriverIsNeverHealthy) {
  for (const std::string line : {"[   40.000000] NETDEV WATCHDOG: ib0 (mlx5_core): transmit queue 2 timed out",
                                 "[ 9000.000000] mlx5_core 0000:3b:00.0: waiting for pages timed out"}) {
    EXPECT_EQ(log_outcome(triage_text("[    1.000000] Linux version 6.8.0\n" + line + "\n")), "unattributed:") << line;
  }
}

TEST(RealWordings, AShortageIsKnownInEachLibrarysWords) {
  const std::string ucx = "[1700000000.1] [n2:41:0] a.c:9 UCX  ERROR ";
  const std::string no_memory = "[n2:04100] pml.c:9  Error: ucp_worker_create failed: Out of memory\n";
  for (const auto& [outcome, lines] : LogTexts{
           {"qp-exhausted:n2", ucx + "failed to create qp: Resource temporarily unavailable\n"},
           {"out-of-memory:n2", no_memory},
           {"memlock:n2", fmt::format("{}ibv_create_cq(cqe=64) failed: Cannot allocate memory\n{}", ucx, no_memory)},
           {"memlock:", "Libfabric error: (-12) Cannot allocate memory\n"},
           {"out-of-memory:",
            "heap.cpp:9: non-zero status: 2 cuMemCreate failed\n"
            "[sync.cpp:9] cuda failed with an illegal memory access was encountered\n"}}) {
    const RunResult result = triage_text(lines);
    ASSERT_EQ(log_outcome(result), outcome) << lines;
    EXPECT_FALSE(suggests_link_test(result.findings[0])) << lines;
  }
}

TEST(RealWordings, ALaunchersReportNamesTheHostThatWentAway) {
  const std::string heading = "An MPI communication peer process has unexpectedly disconnected.  This\n";
  const std::string ends = "is explained\nat some\n\nlength.\n\n  Local host: n1\n  Local PID:  9\n  Peer host:  n3\n";
  EXPECT_EQ(log_outcome(triage_text(heading + ends)), "node-lost:n3");
  EXPECT_EQ(log_outcome(triage_text(job_start() + ends)), "");  // other messages list their ends too
  EXPECT_EQ(log_outcome(triage_text("(raylet) The node with node id: 1a and address: 192.0.2.3 and node name: n3 has "
                                    "been marked dead because the detector has missed too many heartbeats\n")),
            "node-lost:n3");
}

TEST(RealWordings, OtherCausesHaveTheirCodes) {
  for (const auto& [outcome, lines] :
       LogTexts{{"gpu-error:n2", kernel_says(2, "NVRM: Assertion failed: Reset required [NV_ERR_RESET_REQUIRED]")},
                {"storage-error:n2", kernel_says(2,
                                                 "Lustre: 9:0:(a.c:1:f()) @@@ Request sent has failed due to network "
                                                 "error: [sent 1/real 2]")},
                {"gid-mismatch:", "ibgda.cpp:9: NULL value\nUnable to create ah.\nibgda.cpp:9: non-zero status: 7\n"},
                {"unattributed:", std::string(training_step) +
                                      "[2026-06-26 06:14:00.1: W stall.cc:9] Some tensors are waiting for "
                                      "remainder of ranks, which will cause deadlock.\n"}}) {
    EXPECT_EQ(log_outcome(triage_text(lines)), outcome) << lines;
  }
  EXPECT_EQ(triage_text("Couldn't connect to 192.0.2.2:18515\nUnable to init the socket\n").findings.at(0).code,
            FindingCode::unreachable);
}

TEST(RealWordings, NcclsServiceThreadsComplainHarmlesslyOnceTheProgramHasEnded) {
  const std::string ended = "[rank1]:[W626 06:14:00.1 a.cpp:1] Warning: process group has NOT been destroyed\n";
  const std::string complaint = nccl_says(2, "proxy.cc:9 NCCL WARN [Service thread] Accept failed");
  EXPECT_EQ(triage_text(job_start() + ended + complaint).verdict, Verdict::healthy);
  EXPECT_EQ(log_outcome(triage_text(job_start() + complaint)), "unattributed:");
  EXPECT_EQ(log_outcome(triage_text(ended + job_start() + complaint)), "unattributed:");  // of an earlier job step
  EXPECT_EQ(log_outcome(triage_text(job_start() + "KeyError: 'step'\n" + ended + complaint)), "unattributed:");
}

}  // namespace
}  // namespace fabric_probe::logs
