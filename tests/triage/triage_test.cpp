#include "triage/triage.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "support/input.hpp"
#include "tests/common/files.hpp"
#include "tests/triage/log_texts.hpp"

namespace fabric_probe::logs {
namespace {

std::string oops_on(int host, std::initializer_list<std::string_view> frames) {
  std::string text = kernel_says(host, fmt::format("BUG: kernel NULL pointer dereference, address: {:016x}", host * 8));
  for (const std::string_view frame : frames) {
    text += kernel_says(host, fmt::format(" ? stale_{0}+0x1/0x2", host)) +
            kernel_says(host, fmt::format(" {}+0x{}0/0x900", frame, host));
  }
  return text + kernel_says(host, "Kernel panic - not syncing: Fatal exception");
}

std::string step_table(const std::function<std::pair<double, double>(int rank, int step)>& seconds) {
  std::string text = "rank,host,step,compute_s,communication_s\n";
  for (int step = 0; step < 200; ++step) {
    for (int rank = 0; rank < 8; ++rank) {
      text += fmt::format("{},n{},{},{},{}\n", rank, rank / 2 + 1, step, seconds(rank, step).first,
                          seconds(rank, step).second);
    }
  }
  return text;
}

TEST(Triage, ThreeHostsFailingAgainstASilentPeerNameItAlone) {
  const RunResult result =
      triage_text(job_start() + gave_up_on(4, {1, 2, 3}) + gave_up_on(1, {2}, "", 5) + ranks_timed_out({0, 1, 2}));
  ASSERT_EQ(log_outcome(result), "retries-exceeded:n4");
  const Finding& finding = result.findings[0];
  EXPECT_EQ(result.verdict, Verdict::suspect);
  EXPECT_THAT(finding.links, ElementsAre("n4:mlx5_0:1"));
  EXPECT_THAT(finding.evidence[0], HasSubstr("cause: job.log:9: n1:57:59"));
  EXPECT_THAT(finding.evidence.back(), HasSubstr("then: job.log:13: [rank0]"));
  EXPECT_THAT(finding.next_step,
              testing::EndsWith("mpirun --timeout 120 -H n4,n1,n2,n3 fabric-probe --per-link --link n4:mlx5_0:1"));
}

TEST(Triage, TheEndInCommonIsNamedWhoeverReports) {
  EXPECT_EQ(log_outcome(triage_text(job_start() + gave_up_on(2, {1}) + gave_up_on(3, {1}) + gave_up_on(4, {1}))),
            "retries-exceeded:n1");
  EXPECT_EQ(log_outcome(triage_text(job_start() + gave_up_on(4, {1, 2, 3}) + gave_up_on(1, {4}))),
            "retries-exceeded:n4");
  EXPECT_EQ(log_outcome(triage_text(job_start(5) + gave_up_on(4, {3, 5}) + gave_up_on(3, {2}) + gave_up_on(2, {1}))),
            "retries-exceeded:n4");
}

TEST(Triage, OnePairIsAPathAndARingBlamesNobody) {
  const RunResult pair = triage_text(job_start() + gave_up_on(2, {1}));
  ASSERT_EQ(log_outcome(pair), "retries-exceeded:n1,n2");
  EXPECT_EQ(pair.findings[0].scope, Scope::path);
  EXPECT_EQ(log_outcome(triage_text(job_start() + gave_up_on(2, {1}) + gave_up_on(3, {2}) + gave_up_on(4, {3}) +
                                    gave_up_on(1, {4}))),
            "retries-exceeded:");
}

TEST(Triage, AChannelsNetworkNumberIndexesTheUsingLine) {
  std::string text = job_start();
  for (const int host : {1, 2}) {
    text += nccl_says(host, "NCCL INFO Channel 00 : 0[7000] -> 3[7000] [send] via NET/IB/0/GDRDMA");
  }
  EXPECT_THAT(triage_text(text + gave_up_on(4, {1, 2}, "")).findings.at(0).links, ElementsAre("n4:mlx5_1:1"));
}

TEST(Triage, ASavedRunTurnsAGidIntoALink) {
  const std::string text = gave_up_on(99, {1, 2}, "localGid ::ffff:198.51.100.1 remoteGids::ffff:198.51.100.4");
  EXPECT_EQ(log_outcome(triage_text(text)), "retries-exceeded:");
  const RunRecord run = saved_run_of(6);
  const RunResult result = triage_text(text, {.run = &run});
  ASSERT_EQ(log_outcome(result), "retries-exceeded:n4");
  EXPECT_EQ(result.links.at(0).id, "n4:mlx5_4:1");
  EXPECT_EQ(result.links.at(0).switch_port, "leaf1:p4");
}

TEST(Triage, ErrorsAfterThePeersOutOfMemoryBlameNoLink) {
  for (const std::string& death :
       {std::string("[rank3]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n"),
        kernel_says(4, "Out of memory: Killed process 57 (python)"),
        std::string(
            "slurmstepd: error: Detected 1 oom_kill event in StepId=1.0.\nsrun: error: n4: task 3: Out Of Memory\n")}) {
    const RunResult result = triage_text(job_start() + death + gave_up_on(4, {1, 2, 3}) + ranks_timed_out({0, 1, 2}));
    ASSERT_EQ(log_outcome(result), "out-of-memory:n4") << death;
    EXPECT_THAT(result.links, IsEmpty());
    EXPECT_THAT(result.findings[0].evidence, Contains(HasSubstr("status=12")));
  }
}

TEST(Triage, AnOldOrUnrelatedCauseDoesNotHideALink) {
  const std::string job = job_start(5) + gave_up_on(4, {1, 2, 3}) + ranks_timed_out({0});
  const RunResult old =
      triage_text(kernel_says(4, "Out of memory: Killed process 9 (python)", "Jun 19 06:00:00") + job);
  ASSERT_EQ(log_outcome(old), "retries-exceeded:n4 out-of-memory:n4");
  EXPECT_THAT(old.findings[1].evidence, Contains(HasSubstr("7 days before")));
  EXPECT_EQ(log_outcome(triage_text(kernel_says(5, "Out of memory: Killed process 9 (python)") + job)),
            "out-of-memory:n5 retries-exceeded:n4");
}

TEST(Triage, APeerKilledFirstIsLostButOneKilledByTheLauncherIsNot) {
  const std::string killed = "srun: error: n4: task 3: Killed\n";
  EXPECT_EQ(log_outcome(triage_text(job_start() + killed + gave_up_on(4, {1, 2}))), "node-lost:n4");
  EXPECT_EQ(log_outcome(triage_text(job_start() + gave_up_on(4, {1, 2}) + killed)), "retries-exceeded:n4");
}

TEST(Triage, APeerThatRaisedFirstIsLostWithItsTraceback) {
  const RunResult result = triage_text(job_start() + "[rank3]: Traceback (most recent call last):\n" +
                                       "srun: error: n4: task 3: Exited with exit code 1\n" + gave_up_on(4, {1, 2, 3}));
  ASSERT_EQ(log_outcome(result), "node-lost:n4");
  EXPECT_THAT(result.findings[0].evidence.front(), HasSubstr("Traceback"));
  EXPECT_THAT(result.links, IsEmpty());
}

TEST(Triage, WhatAJobSurvivedHidesNoLink) {
  const std::string caught = "[rank3]: WARNING | OOM: Ran out of memory with exception: CUDA out of memory.\n";
  const std::string failure = gave_up_on(4, {1, 2, 3}) + ranks_timed_out({0, 1, 2});
  EXPECT_EQ(triage_text(job_start() + caught).verdict, Verdict::healthy);
  EXPECT_EQ(log_outcome(triage_text(job_start() + caught + failure)), "retries-exceeded:n4");
  EXPECT_EQ(log_outcome(triage_text(job_start() + failure +
                                    kernel_says(4, "NVRM: Xid (PCI:0018:01:00): 145, RLW_RXPIPE Nonfatal XC0 i0"))),
            "retries-exceeded:n4 gpu-error:n4");
  EXPECT_EQ(log_outcome(triage_text(job_start() + failure +
                                    kernel_says(4, "Out of memory: Killed process 9 (sh)", "Jun 27 09:00:00"))),
            "retries-exceeded:n4 out-of-memory:n4");
}

TEST(Triage, NoPlainFailureReadsHealthy) {
  const auto firmware_report = [](std::string_view severity) {
    return kernel_says(4, fmt::format("{{1}}[Hardware Error]: event severity: {}", severity)) +
           kernel_says(4, "{1}[Hardware Error]:   device_id: 0000:3b:00.0");
  };
  for (const auto& [outcome, text] : LogTexts{
           {"down:n4", kernel_says(4, "mlx5_core 0000:3b:00.0: poll_health:819:(pid 0): Fatal error 1 detected") +
                           gave_up_on(4, {1, 2, 3})},
           {"pcie-errors:n4", firmware_report("fatal")},
           {"", firmware_report("corrected")},
           {"unattributed:", "[rank3]: Traceback (most recent call last):\n"},
           {"gpu-error:n1", nccl_says(1, "enqueue.cc:1402 NCCL WARN Cuda failure 802 'system not yet initialized'")}}) {
    EXPECT_EQ(log_outcome(triage_text(job_start() + text)), outcome) << text;
  }
}

TEST(Triage, AnAddressThatNoLogOwnsIsTheHostToProbe) {
  EXPECT_THAT(triage_text(gave_up_on(4, {1, 2, 3})).findings.at(0).next_step,
              testing::EndsWith("-H 192.0.2.4,n1,n2,n3 fabric-probe --per-link"));
}

TEST(Triage, PortsThatFallAtShutdownOrAtTheNextBootDoNotFlap) {
  const auto boot = [](std::string_view when) {
    return kernel_says(4, "mlx5_core 0000:3b:00.0: firmware version: 28.1", when) +
           kernel_says(4, "mlx5_core 0000:3b:00.0 ens1: Link down", when) +
           kernel_says(4, "mlx5_core 0000:3b:00.0 ens1: Link down", when) +
           kernel_says(4, "mlx5_core 0000:3b:00.0 ens1: Link up", when);
  };
  const std::string fall = kernel_says(4, "mlx5_core 0000:3b:00.0 ens1: Link down", "Jun 22 06:00:00");
  const std::string reboot = "Jun 22 06:00:00 n4 systemd-logind[9]: System is rebooting.\n";
  EXPECT_EQ(log_outcome(triage_text(boot("Jun 20 06:14:00") + reboot + fall + boot("Jun 22 06:14:00"))), "");
  EXPECT_EQ(log_outcome(triage_text(reboot + boot("Jun 20 06:14:00") + fall)), "flapping:n4");
}

TEST(Triage, AStragglerThatStartsLateIsNotTheFabric) {
  EXPECT_EQ(log_outcome(triage_text(step_table([](int rank, int step) {
              return step < 160 ? std::pair(1.0, 0.2) : rank == 5 ? std::pair(3.0, 0.2) : std::pair(1.0, 2.2);
            }))),
            "straggler:n3");
}

TEST(Triage, AColumnsUnitIsItsLastWordAndOtherTablesOfRanksAreNoTimings) {
  const RunResult result = triage_text(
      "rank,host,step,compute_us,comms\n0.0,n1,0,1000000,0.2\n1.0,n2,0,1000000,0.2\n2.0,n3,0,2000000,0.2\n");
  EXPECT_THAT(result.findings.at(0).evidence.at(0), HasSubstr("computes for 2 s and communicates for 0.2 s"));
  EXPECT_EQ(log_outcome(triage_text("rank\tcompute capability\tname\n" + job_start() + gave_up_on(4, {1, 2, 3}))),
            "retries-exceeded:n4");
}

TEST(Triage, TimeOutsAloneAreUnattributedAndSayWhoWasAbsent) {
  const RunResult result = triage_text(job_start() + ranks_timed_out({0, 1, 3}) + gave_up_on(3, {1, 2}, "", 5));
  ASSERT_EQ(log_outcome(result), "unattributed:");
  EXPECT_THAT(result.findings[0].evidence, Contains(HasSubstr("rank 2 on n3 did not")));
  EXPECT_THAT(result.findings[0].next_step, HasSubstr("kernel log of n3"));
  EXPECT_THAT(triage_text(ranks_timed_out({0})).findings.at(0).next_step, HasSubstr("NCCL_DEBUG=INFO"));
}

TEST(Triage, EachKindOfLineGivesItsCause) {
  const auto warns = [](std::string_view text) { return nccl_says(2, fmt::format("x.cc:1 NCCL WARN {}", text)); };
  const std::string no_qp = warns("Call to ibv_create_qp failed");
  const std::string corrected =
      kernel_says(2, "mlx5_core 0000:3b:00.0: AER: PCIe Bus Error: severity=Correctable, type=Physical Layer");
  const LogTexts cases{
      {"qp-exhausted:n2", no_qp},
      {"memlock:n2", "libibverbs: Warning: RLIMIT_MEMLOCK is 32768 bytes.\n" + no_qp},
      {"memlock:n2", warns("Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory")},
      {"gpudirect-unavailable:n2", warns("Call to ibv_reg_mr failed with error Bad address")},
      {"gid-mismatch:n2", warns("Call to ibv_modify_qp failed with error Network is unreachable errno 101")},
      {"gid-mismatch:n2", gave_up_on(2, {1}, "localGid ::ffff:198.51.100.1 remoteGidsfe80::2")},
      {"nccl-hca-mismatch:n2", ports_announced(2, "[0]mlx5_1:1/IB [1]mlx5_0:1/IB [2]mlx5_9:1/RoCE")},
      {"unreachable:n2", warns("Bootstrap : no socket interface found")},
      {"unreachable:n1,n2", warns("socketPollConnect: Connect to 192.0.2.1<5> returned 113(No route to host)")},
      {"unreachable:n1,n2",
       "[rank1]: DistNetworkError: The client socket has timed out after 60s while trying to connect to (n1, "
       "29500).\n"},
      {"flapping:n2", warns("NET/IB : mlx5_0:1 Got non-fatal async event: port error(10)") + gave_up_on(2, {1, 3})},
      {"unattributed: pcie-errors:n2", corrected + corrected + corrected},  // corrected errors stop no job
      {"unattributed:", corrected},
      {"gpu-error:n2", kernel_says(2, "NVRM: Xid (PCI:0000:cb:00): 79, pid=1") +
                           "RuntimeError: CUDA error: unspecified launch failure\n"},
      {"gpu-error:n2", "[rank1]: RuntimeError: CUDA error: uncorrectable ECC error encountered\n"},
      {"kernel-crash:n2", kernel_says(2, "watchdog: BUG: soft lockup - CPU#3 stuck for 23s!")},
      {"unattributed:", kernel_says(2, "traps: python[57] general protection fault ip:7f sp:7f")},
  };
  for (const auto& [outcome, lines] : cases) {
    EXPECT_EQ(log_outcome(triage_text(job_start() + lines + ranks_timed_out({0}))), outcome) << lines;
  }
  EXPECT_EQ(triage_text(no_qp).verdict, Verdict::incomplete);
}

TEST(Triage, DifferentNamesAreHealthyButAPrefixThatSelectsTooMuchIsNot) {
  EXPECT_EQ(triage_text(job_start() + ports_announced(5, "[0]mlx5_3:1/IB [1]mlx5_8:1/IB")).verdict, Verdict::healthy);
  const RunResult result = triage_text(nccl_says(1, "NCCL INFO NCCL_IB_HCA set to mlx5_1") +
                                       ports_announced(1, "[0]mlx5_1:1/IB [1]mlx5_10:1/IB"));
  ASSERT_EQ(log_outcome(result), "nccl-hca-mismatch:n1");
  EXPECT_EQ(result.findings[0].next_step, "Set NCCL_IB_HCA==mlx5_1");
}

TEST(Triage, BringUpAndOtherInterfacesAreNoFlaps) {
  const std::string boot =
      "[   11.000000] mlx5_core 0000:3b:00.0 ens1np0: Link down\n[   15.000000] mlx5_core 0000:3b:00.0 ens1np0: Link "
      "up\n"
      "Jun 26 06:00:00 n1 systemd-networkd[5]: veth12: Lost carrier\n";
  EXPECT_EQ(triage_text(boot).verdict, Verdict::healthy);
  const RunResult later =
      triage_texts({{"dmesg-gpu7.txt", boot + "[ 9000.000000] mlx5_core 0000:3b:00.0 ens1np0: Link down\n"
                                              "[ 9000.000001] mlx5_core 0000:3b:00.0 mlx5_2: Port: 1 Link DOWN\n"}});
  ASSERT_EQ(log_outcome(later), "flapping:gpu7");
  EXPECT_THAT(later.findings[0].links, ElementsAre("gpu7:mlx5_2:1"));
  EXPECT_THAT(later.findings[0].summary, HasSubstr("down 1 time"));
}

TEST(Triage, FlapsAtOneMomentAreTheSwitchs) {
  const auto flaps = [](int minutes_apart) {
    std::string text;
    for (int host = 1; host <= 3; ++host) {
      text += fmt::format("Jun 26 06:1{}:00 n{} systemd-networkd[5]: ib4: Lost carrier\n", host * minutes_apart, host);
    }
    return text;
  };
  const RunRecord run = saved_run_of(6);
  const RunResult together = triage_text(flaps(0), {.run = &run});
  ASSERT_EQ(log_outcome(together), "flapping:");
  EXPECT_EQ(together.findings[0].part, "leaf0");
  EXPECT_EQ(log_outcome(triage_text(flaps(1))), "flapping:n1 flapping:n2 flapping:n3");
}

TEST(Triage, NearIdenticalPanicsAreOneFindingWithWhatTheirHostsShare) {
  const std::string text = oops_on(1, {"mlx5_ib_poll_cq", "ib_process_cq", "process_one_work", "worker_thread"}) +
                           oops_on(2, {"mlx5_ib_poll_cq", "ib_process_cq", "process_one_work", "rescuer_thread"}) +
                           oops_on(5, {"nfs_readpage_result", "rpc_exit_task", "rpc_async_schedule"});
  const RunRecord run = saved_run_of(6);
  const RunResult result = triage_text(text, {.run = &run});
  ASSERT_EQ(log_outcome(result), "kernel-crash:n1,n2 kernel-crash:n5");
  EXPECT_THAT(result.findings[0].evidence, Contains(HasSubstr("share kernel 6.8.0-31; none of the 4")));
  EXPECT_THAT(result.findings[0].evidence, Contains(HasSubstr("firmware 28.39")));
  EXPECT_EQ(triage_text(text, {.similarity = 1}).findings.size(), 3U);
}

TEST(Triage, StepTimingsTellAStragglerFromAWait) {
  const auto outcome = [](const std::function<std::pair<double, double>(int, int)>& seconds) {
    return log_outcome(triage_text(step_table(seconds)));
  };
  EXPECT_EQ(outcome([](int rank, int step) { return std::pair(step == rank ? 9 : 1 + rank * 0.005, 0.2); }), "");
  EXPECT_EQ(outcome([](int rank, int) { return rank == 5 ? std::pair(1.5, 0.2) : std::pair(1.0, 0.7); }),
            "straggler:n3");
  EXPECT_EQ(outcome([](int rank, int) { return std::pair(1.0, rank / 2 == 1 ? 0.6 : 0.2); }), "slow:n2");
  EXPECT_EQ(outcome([](int rank, int) { return std::pair(1.0, rank / 2 == 1 ? 0.2 : 0.6); }), "slow:n2");
  EXPECT_EQ(outcome([](int, int step) { return std::pair(1.0, step < 100 ? 0.2 : 0.6); }), "slow:");
}

TEST(Triage, StepTimingsMayBeASpreadsheetsOrTornButNotWrong) {
  const std::string sheet =
      "\xef\xbb\xbfRank;Host;Step;Compute (ms);Comm "
      "(ms)\r\n0;n1;1;1000,5;700\r\n\r\n1;n2;1;1500,5;200\r\n2;n3;1;1000;700\r\n2;n3";
  EXPECT_EQ(log_outcome(triage_text(sheet)), "straggler:n2");
  EXPECT_THAT([&] { triage_text(sheet + ";2;fast;1\n0;n1;2;1;1\n"); },
              testing::ThrowsMessage<InputError>(HasSubstr("job.log:6")));
  EXPECT_THROW(triage_text("rank,host,step,compute_s\n0,n1,1,1\n"), InputError);
}

TEST(Triage, PrefixesColourGlueAndEncodingChangeNothing) {
  const std::string plain = job_start() + gave_up_on(4, {1, 2});
  const auto each_line = [&](std::string_view before, std::string_view ending) {
    std::string text(before);
    for (const char letter : plain) {
      text += letter == '\n' ? fmt::format("{}{}", ending, before) : std::string(1, letter);
    }
    return text;
  };
  std::string wide = "\xff\xfe";
  for (const char letter : plain) {
    wide += {letter, '\0'};
  }
  for (const std::string& text :
       {each_line(" 12: ", "\r\n"), each_line("[1,3]<stdout>:", "\n"), each_line("[default0]:", "\r"),
        each_line("2026-06-26T06:14:44 \x1b[31m", "\x1b[0m\n"), each_line("\r 4%|#| 4/99 1.2it/s", "\n"),
        each_line(std::string(65'500, '\xfe') + " ", "\n"), job_start() + each_line("", ""), wide}) {
    for (const std::size_t chunk : {7, 1 << 20}) {
      EXPECT_EQ(log_outcome(triage_texts({{"job.log", text}}, {}, chunk)), "retries-exceeded:n4") << text.substr(0, 40);
    }
  }
}

TEST(Triage, JunkIsIncompleteAndSaysSo) {
  std::mt19937 random(1);
  std::string junk(300'000, '\0');
  std::ranges::generate(junk, [&] { return static_cast<char>(random()); });
  for (const std::string& text : {junk, std::string(), std::string("Dear reader,\n")}) {
    const RunResult result = triage_text(text);
    EXPECT_EQ(result.verdict, Verdict::incomplete);
    EXPECT_THAT(result.not_covered.at(0).why, HasSubstr("no recognisable line"));
  }
}

TEST(Triage, AFloodOfErrorsNeitherGrowsWithoutLimitNorHidesALaterCause) {
  LogReader reader;
  reader.begin_file("job.log");
  for (int rank = 0; rank < 21'000; ++rank) {
    reader.feed(fmt::format("[rank{}]: collective operation timeout\n", rank));
  }
  reader.feed(kernel_says(2, "NVRM: Xid (PCI:0000:cb:00): 79, pid=1"));
  reader.end_file();
  EXPECT_GT(reader.facts().lines_dropped, 0U);
  const RunResult result = triage(reader.facts());
  EXPECT_EQ(log_outcome(result), "gpu-error:n2");
  EXPECT_EQ(result.verdict, Verdict::incomplete);
}

TEST(Triage, CapturedLogsGiveNothingAndTheirFlaps) {
  const auto healthy = captured_path("nccl-logs/jeanzay-a100-4node-healthy.log");
  const auto flaps = captured_path("sysfs/azure-nhc-ib-flap-syslog.txt");
  if (!healthy || !flaps) {
    GTEST_SKIP() << "the captured logs are not beside the checkout";
  }
  const RunResult clean = triage_text(read_bytes(*healthy, mebibyte));
  EXPECT_EQ(clean.verdict, Verdict::healthy);
  EXPECT_EQ(clean.node_count, 4U);
  const RunResult flapping = triage_text(read_bytes(*flaps, mebibyte));
  ASSERT_EQ(log_outcome(flapping), "flapping:jplc7eb7-vm-0");
  EXPECT_THAT(flapping.findings[0].summary, HasSubstr("ib6 on jplc7eb7-vm-0 went down 6 times"));
}

}  // namespace
}  // namespace fabric_probe::logs
