#include "tests/triage/log_texts.hpp"

// What RDMA failures have in common, in the words of each library.

namespace fabric_probe::logs {
namespace {

std::string ucx_says(int host, std::string_view text) {
  return fmt::format("[n{}.example.org:41:0:41] ib_mlx5_log.c:143  {}\n", host, text);
}

std::string mooncake_gave_up(int adapter, int peer, int peer_adapter) {
  return fmt::format(
      "E0626 06:14:00.1 57 worker_pool.cpp:271] Worker: Process failed for slice (opcode: 1, local_nic: mlx5_{}, "
      "peer_nic: 192.0.2.{}:15729@mlx5_{}, retry_cnt: 0): transport retry counter exceeded\n",
      adapter, peer, peer_adapter);
}

std::string last_error_of(int rank, int peer) {
  return fmt::format(
      "[rank{0}]: Last error:\n[rank{0}]: NET/IB: Got completion from peer 192.0.2.{1}<4> with status=12 opcode=1\n",
      rank, peer);
}

TEST(PeerFailures, UcxNamesItsPeerInALaterLineWhichASavedRunPlaces) {
  const std::string retries = "Transport retry count exceeded on mlx5_4:1/IB (synd 0x15 vend 0x81 hw_synd 0/0)";
  RunRecord run = saved_run_of(6);
  run.nodes[4].ports[0].lid = 77;
  for (const std::string peer :
       {"rlid 77", "dlid=77 sl=0 port=1", "dlid=49152 sl=0 dgid=::ffff:198.51.100.5 sgid_index=3"}) {
    const std::string request = fmt::format("RC QP 0x1a wqe[2]: SEND s-e [rqpn 0x2b {}]", peer);
    const RunResult result = triage_text(
        ucx_says(1, retries) + ucx_says(2, retries) + "other output\n" + ucx_says(1, request) + ucx_says(2, request),
        {.run = &run});
    ASSERT_EQ(log_outcome(result), "retries-exceeded:n5") << peer;
    EXPECT_THAT(result.findings[0].links, ElementsAre("n5:mlx5_4:1"));
  }
}

TEST(PeerFailures, ASourceLineInBracketsIsNoHost) {
  EXPECT_EQ(triage_text("[trainer.py:12345] [model.py:96:log] [2026-06-26T06:14:00] ValueError: no\n").node_count, 0U);
}

TEST(PeerFailures, MooncakeNamesTheAdapterInCommon) {
  const Finding theirs = triage_text(mooncake_gave_up(1, 9, 3) + mooncake_gave_up(3, 9, 3)).findings.at(0);
  EXPECT_THAT(theirs.summary, HasSubstr("mlx5_3:1 on 192.0.2.9"));
  EXPECT_THAT(theirs.next_step, testing::EndsWith("-H 192.0.2.9 fabric-probe --per-link"));  // a link's id has a name
  const Finding own = triage_text(mooncake_gave_up(1, 8, 1) + mooncake_gave_up(1, 9, 1)).findings.at(0);
  EXPECT_THAT(own.summary, HasSubstr("mlx5_1:1 on the host that wrote the log"));
  const RunResult placed =
      triage_texts({{"n1.log", job_start() + mooncake_gave_up(0, 4, 0) + mooncake_gave_up(1, 4, 0)}});
  EXPECT_THAT(placed.findings.at(0).links, ElementsAre("n4:mlx5_0:1"));
}

TEST(PeerFailures, ThoseThatAllCrossRailsAreConfiguration) {
  const std::string across = mooncake_gave_up(0, 9, 1) + mooncake_gave_up(2, 9, 3);
  const Finding finding = triage_text(across).findings.at(0);
  EXPECT_EQ(finding.cause_class, CauseClass::config);
  EXPECT_THAT(finding.summary, HasSubstr("only between different rails"));
  EXPECT_FALSE(suggests_link_test(finding));
  EXPECT_EQ(triage_text(across + mooncake_gave_up(4, 9, 4)).findings.at(0).cause_class, CauseClass::unknown);
  // Mooncake never names its own host, so that its file is no end in common.
  EXPECT_EQ(triage_text(mooncake_gave_up(0, 8, 1) + mooncake_gave_up(2, 9, 3)).findings.at(0).cause_class,
            CauseClass::config);

  // Each side's line gives the owner of the other's remote GID. Places in NCCL's list count, and names do not.
  const auto both_ways = [](int first, int second, std::string_view first_hca, std::string_view second_hca) {
    const auto fields = [](int own, int peer, std::string_view hca) {
      return fmt::format("localGid fd00::{} remoteGidsfd00::{} hca {}", own, peer, hca);
    };
    return gave_up_on(second, {first}, fields(first, second, first_hca)) +
           gave_up_on(first, {second}, fields(second, first, second_hca));
  };
  const std::string failures = both_ways(1, 2, "mlx5_0", "mlx5_1") + both_ways(3, 4, "mlx5_1", "mlx5_0");
  EXPECT_EQ(triage_text(job_start() + failures).findings.at(0).cause_class, CauseClass::config);
  const std::string swapped = "[0]mlx5_0:1/IB [1]mlx5_1:1/IB";
  EXPECT_EQ(triage_text(ports_announced(2, swapped) + ports_announced(4, swapped) + job_start() + failures)
                .findings.at(0)
                .cause_class,
            CauseClass::unknown);
}

TEST(PeerFailures, ThoseThatAllCrossOneLeafsUplinksBlameNoHost) {
  TriageOptions options;
  for (int host = 1; host <= 6; ++host) {
    options.map.cables.push_back({.far_end = {fmt::format("leaf{}", (host - 1) / 2), host},
                                  .host = fmt::format("n{}", host),
                                  .device = "mlx5_0"});
  }
  const std::string crossing = job_start(6) + gave_up_on(1, {3, 5}) + gave_up_on(2, {4});
  const RunResult result = triage_text(crossing, options);
  ASSERT_EQ(log_outcome(result), "retries-exceeded:");
  EXPECT_EQ(result.findings[0].scope, Scope::network_switch);
  EXPECT_EQ(result.findings[0].part, "leaf0");
  EXPECT_THAT(triage_text(job_start(6) + gave_up_on(1, {3}) + gave_up_on(2, {4}), options).findings.at(0).candidates,
              ElementsAre("leaf0", "leaf1"));
  EXPECT_EQ(log_outcome(triage_text(job_start(6) + gave_up_on(1, {3, 5}), options)), "retries-exceeded:n1");
  EXPECT_NE(triage_text(crossing + gave_up_on(1, {2}), options).findings.at(0).scope, Scope::network_switch);
}

TEST(PeerFailures, LastErrorsWithNoHostNameStillHaveAnEndInCommon) {
  const std::string three = last_error_of(0, 4) + last_error_of(8, 4) + last_error_of(16, 4);
  EXPECT_THAT(triage_text(three).findings.at(0).summary, HasSubstr("192.0.2.4 is what the failures have in common"));
  EXPECT_EQ(log_outcome(triage_text(ports_announced(4) + ports_announced(5) + three + last_error_of(24, 1) +
                                    last_error_of(25, 2))),
            "retries-exceeded:n4");
  EXPECT_THAT(triage_text(three + last_error_of(24, 1)).findings.at(0).summary, HasSubstr("One pair cannot show"));
  EXPECT_EQ(log_outcome(triage_text(job_start() + gave_up_on(4, {1}) + last_error_of(1, 4))), "retries-exceeded:n4");
}

TEST(PeerFailures, EfaNamesThePeersGid) {
  std::string text;
  for (const int host : {1, 2}) {
    text += nccl_says(
        host, fmt::format("NCCL WARN NET/OFI Request 0x7f completed with error. RC: 103. Error: 15 (Unresponsive "
                          "receiver My EFA addr: "
                          "fi_addr_efa://[fe80::{}]:0:1 My host id: N/A Peer EFA addr: fi_addr_efa://[fe80::9]:0:2)",
                          host));
  }
  EXPECT_THAT(triage_text(text).findings.at(0).summary, HasSubstr("fe80::9 is what the failures have in common"));
}

TEST(PeerFailures, DeepEpsTrapIsNoGpuErrorAndItsLinesNameTheNodeAwaited) {
  const RunResult result = triage_text(
      job_start(9) +
      "RuntimeError: CUDA error: unspecified launch failure\n"
      "DeepEP dispatch forwarder timeout (RDMA meta), channel: 6, RDMA: 0, nvl: 2, src RDMA lane: 1, dst NVL: 2\n");
  ASSERT_EQ(log_outcome(result), "unattributed:");
  EXPECT_THAT(result.findings[0].evidence, Contains(HasSubstr("RDMA rank 1, which is n9")));
  EXPECT_THAT(result.findings[0].next_step, HasSubstr("-H n9,"));
}

}  // namespace
}  // namespace fabric_probe::logs
