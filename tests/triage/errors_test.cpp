#include "tests/triage/log_texts.hpp"

// Lines that no row of the table knows, stated causes, and causes outside the network.

namespace fabric_probe::logs {
namespace {

Finding only_finding(const std::string& text) {
  const RunResult result = triage_text(text);
  EXPECT_EQ(result.findings.size(), 1U) << log_outcome(result);
  return result.findings.at(0);
}

TEST(UnknownErrors, AreQuotedAndNeverHealthy) {
  for (const std::string line : {"ValueError: the tokenizer has no pad token",
                                 "2026-06-26 06:14:00,123 ERROR trainer: lost the parameter store",
                                 "F0626 06:14:00.123456  57 store.cc:12] the shard table is corrupt",
                                 "[E626 06:14:00.1 agent.cpp:7] gave up",
                                 "2026-06-26 06:14:00.1: E xla/service/a.cc:38] gave up",
                                 "FATAL: container creation failed",
                                 "srun: error: Unable to create step for job 7",
                                 "{\"level\":\"error\",\"msg\":\"gave up\"}",
                                 "Error executing job with overrides: []",
                                 "Fatal Python error: Aborted",
                                 "3: Killed",
                                 "RuntimeError: NCCL timeout after 600 s",
                                 "{\"severity\": \"ERROR\", \"message\": \"gave up\"}",
                                 "[2026-06-26 06:14:00.1] [critical] gave up",
                                 "[2026-06-26 06:14:00,123 C 57 59] worker.cc:9: gave up",
                                 "[ERR] gave up",
                                 "panic: gave up",
                                 "3: Illegal instruction",
                                 "run.sh: line 3: torchrun: command not found",
                                 "ncclSystemError: a call failed. Last error:",
                                 "2,900,9000000000,-;widget0: it melted",
                                 "n2:57:59 [0] init.cc:9 NCCL WARN Duplicate GPU detected : rank 0 and rank 1",
                                 "[ 9000.000000] mlx5_core 0000:3b:00.0: an unheard-of command failed",
                                 "3,900,9000000000,-;widget0: parity error in the frobnicator",
                                 "Jun 26 06:14:00 n2 kernel: {2}[Hardware Error]: event severity: fatal"}) {
    SCOPED_TRACE(line);
    for (const std::string& before : {job_start(), std::string()}) {
      const Finding finding = only_finding(before + line + "\n");
      EXPECT_EQ(finding.code, FindingCode::unattributed);
      EXPECT_THAT(finding.evidence.front(), HasSubstr(line));
    }
  }
}

TEST(UnknownErrors, AreNotWarningsSettingsMetricsOrABootsProbes) {
  for (const std::string line :
       {"UserWarning: could not compile, falling back. Error: no compiler", "export TORCH_NCCL_ASYNC_ERROR_HANDLING=1",
        "W0626 06:14:00.1 57 a.cc:1] RuntimeError: retrying", "log_level ........ ERROR",
        "{'verbosity': 'ERROR', 'a': 1}", "validation error: 0.0312", "Top-1 Error: 23.4%", "Error rate 0.02",
        "Last error: 0.02", "Test Error: ", "Killed 3 idle workers", "Capabilities: [100 v1] Advanced Error Reporting",
        "on_error: raise", "{\"log_level\": \"error\"}", "Floating point exception trapping enabled",
        "[ 9000.000000] acpi: the critical trip point is 95 C", "last error: None",
        "Exception ignored in: <function f>\nTraceback (most recent call last):\n  File \"a.py\"\nTypeError: no",
        "[    4.000000] i8042: probe of i8042 failed with error -5", "[ 9000.000000] nvswitch0: a non-fatal event",
        "Jun 26 06:14:00 n1 sshd[9]: error: kex_exchange_identification: Connection closed",
        // NOLINTNEXTLINE(bugprone-suspicious-missing-comma): one entry may hold several lines
        "Jun 26 06:14:00 n2 kernel: {2}[Hardware Error]: event severity: corrected\n"
        "Jun 26 06:14:00 n2 kernel: {2}[Hardware Error]:   section_type: memory error",
        "[ 12.000000] mlx5_core 0000:3b:00.0: mlx5_pcie_event:301:(pid 9): Detected insufficient power on the PCIe "
        "slot (27W).",
        "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 2026-06-26T06:14:00 ***\nBrokenPipeError: [Errno 32] Broken "
        "pipe"}) {
    EXPECT_EQ(triage_text(job_start() + line + "\n").verdict, Verdict::healthy) << line;
  }
}

TEST(UnknownErrors, AnNcclWarningCountsUnlessTheJobOutlivedIt) {
  const std::string warning = nccl_says(2, "a.cc:1 NCCL WARN Failed to load an optional part");
  EXPECT_EQ(log_outcome(triage_text(job_start() + warning)), "unattributed:");
  EXPECT_EQ(log_outcome(triage_text(warning + job_start())), "");
  EXPECT_EQ(log_outcome(triage_text(warning + "step 5 loss=2.1\n")), "");
  const std::string mild = nccl_says(2, "a.cc:1 NCCL WARN The ring is 7 long");
  EXPECT_EQ(log_outcome(triage_text(mild)), "");
  EXPECT_EQ(log_outcome(triage_text(mild + nccl_says(2, "NCCL INFO init.cc:9 -> 3"))), "unattributed:");
}

TEST(UnknownErrors, ACancellationExcusesNoneOfARequeuedRun) {
  const std::string cancelled =
      "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 2026-06-26T06:14:00 DUE TO PREEMPTION ***\n";
  EXPECT_EQ(log_outcome(triage_text(job_start() + cancelled + job_start() + "KeyError: 'step'\n")), "unattributed:");
}

TEST(UnknownErrors, InAFolderSourceCodeIsNoLog) {
  for (const auto& [name, outcome] : LogTexts{{"run/train.py", ""}, {"run/rank3.err", "unattributed:"}}) {
    LogReader reader;
    reader.begin_file(name, false);
    reader.feed("ValueError: no such split\n");
    reader.end_file();
    EXPECT_EQ(log_outcome(triage(reader.facts())), outcome);
  }
}

TEST(StatedCause, ComesFirstAndDecidesWhetherLinksAreWorthTesting) {
  const auto raised = [](std::string_view cause) {
    return fmt::format(
        "[rank1]: ncclInvalidUsage: This usually reflects invalid usage.\n[rank1]: Last error:\n"
        "[rank2]: another rank's output\n[rank1]: {}\n",
        cause);
  };
  const Finding local = only_finding(job_start() + ranks_timed_out({0}) + raised("Ranks 0 and 1 share a GPU"));
  EXPECT_THAT(local.evidence.front(), AllOf(HasSubstr("stated cause"), HasSubstr("share a GPU")));
  EXPECT_THAT(local.summary, HasSubstr("Ranks 0 and 1 share a GPU"));
  EXPECT_FALSE(suggests_link_test(local));
  EXPECT_TRUE(suggests_link_test(only_finding(raised("NET/IB : the queue is stuck"))));
  EXPECT_THAT(
      only_finding("ncclSystemError: a call failed\nLast error:\nException raised from check at a.cpp:1\n").evidence,
      Not(Contains(HasSubstr("stated cause"))));

  const Finding warned = only_finding(job_start() + nccl_says(2, "a.cc:1 NCCL WARN Invalid root 9") +
                                      nccl_says(2, "b.cc:1 NCCL WARN Launch failed") + ranks_timed_out({0}));
  EXPECT_THAT(warned.evidence.front(), AllOf(HasSubstr("first NCCL warning"), HasSubstr("Invalid root 9")));
  EXPECT_FALSE(suggests_link_test(warned));
}

TEST(StatedCause, ARanksExceptionExplainsTheOthersTimeOutsButAStrayErrorDoesNot) {
  const std::string exception = "[rank3]: Traceback (most recent call last):\n[rank3]: KeyError: 'labels'\n";
  EXPECT_FALSE(suggests_link_test(only_finding(job_start() + exception + ranks_timed_out({0, 1, 2}))));
  EXPECT_TRUE(suggests_link_test(only_finding(job_start() + "ERROR uploader: quota\n" + ranks_timed_out({0, 1, 2}))));
}

TEST(OutOfMemory, WhatFollowsTheLineDecidesWhetherItWasSurvived) {
  const std::string caught = "[rank3]: WARNING: CUDA out of memory, skipping the batch\n";
  const std::string bare = "[rank3]: CUDA out of memory. Tried to allocate 2.00 GiB\n";
  const std::string step = "step 5 loss=2.1\n";
  const std::string hang = ranks_timed_out({0, 1, 2});
  for (const auto& [outcome, text] :
       LogTexts{{"out-of-memory:n4", caught + hang},
                {"out-of-memory:n4", caught + "srun: error: n4: task 3: Exited with exit code 1\n"},
                {"unattributed:", fmt::format("{}{}{}", caught, step, hang)},
                {"", bare + step},
                {"out-of-memory:n4", fmt::format("[rank3]: Traceback (most recent call last):\n{}{}", bare, step)}}) {
    EXPECT_EQ(log_outcome(triage_text(job_start() + text)), outcome) << text;
  }
}

TEST(OtherCauses, NeedNoLinkTest) {
  for (const auto& [outcome, lines] :
       LogTexts{{"out-of-memory:n2", nccl_says(2, "NCCL WARN Error: failed to extend /dev/shm/nccl-a to 9 bytes")},
                {"storage-error:n2", "[rank1]: OSError: [Errno 28] No space left on device\n"},
                {"storage-error:n2", kernel_says(2, "nfs: server files1 not responding, still trying")},
                {"kernel-crash:n2", kernel_says(2, "INFO: task a:1 blocked for more than 120 seconds.") +
                                        kernel_says(2, " ? nfs_stale+0x1/0x2") + kernel_says(2, " down_write+0x1/0x2")},
                {"gpu-error:n2", kernel_says(2, "amdgpu 0000:c3:00.0: amdgpu: GPU reset begin!")},
                {"unattributed:n2", kernel_says(2, "mce: [Hardware Error]: CPU 3: Machine Check: 0 Bank 7")},
                {"straggler:n3,n4", "missing ranks: {2, 3}\n"},
                {"node-lost:n3", "  Process 57 on node 192.0.2.3 managing GPU 0\n"},
                {"node-lost:n3,n4",
                 "UNAVAILABLE: The following tasks are unhealthy (stopped sending "
                 "heartbeats):\n/job:jax_worker/replica:0/task:9\n"
                 "/job:jax_worker/replica:0/task:12\nThe tasks have crashed.\nError reported by "
                 "/job:jax_worker/replica:0/task:0\n"
                 "srun: error: n1: task 0: Terminated\nsrun: error: n3: tasks 8-11: Terminated\nsrun: error: n4: tasks "
                 "12,14: Terminated\n"}}) {
    const RunResult result = triage_text(job_start() + lines + ranks_timed_out({0}));
    ASSERT_EQ(log_outcome(result), outcome) << lines;
    EXPECT_FALSE(suggests_link_test(result.findings[0])) << lines;
  }
}

TEST(OtherCauses, AreKnownInOlderAndRarerWordings) {
  const std::string segment =
      nccl_says(2, "NCCL WARN Error while creating shared memory segment /dev/shm/nccl-a (size 9)");
  for (const auto& [outcome, lines] :
       LogTexts{{"node-lost:n2",
                 "ORTE has lost communication with its daemon located on node:\n\n  hostname:  n2.example.org\n"},
                {"storage-error:n2", kernel_says(2, "INFO: task a:1 blocked for more than 120 seconds.") +
                                         kernel_says(2, "[<8001>] (schedule) from [<8002>] (nfs_wait+0x20/0x40)")},
                {"gpu-error:n2", nccl_says(2, "transport/nvls.cc:1 NCCL WARN Cuda failure 999 'unknown error'")},
                {"out-of-memory:n2", segment},
                {"unattributed:", nccl_says(2, "NCCL WARN Call to shm_open failed : Read-only file system") + segment},
                {"unattributed:", "NCCL failure all_reduce.cu:9 'invalid usage'\n"}}) {
    EXPECT_EQ(log_outcome(triage_text(lines)), outcome) << lines;
  }
}

TEST(OtherCauses, AWaitForOtherDevicesCountsUntilItEnds) {
  const std::string wait =
      "2026-06-26 06:14:00.1: E xla/service/rendezvous.cc:38] This thread has been waiting for `acquire clique` for 10 "
      "seconds and may be stuck.\n";
  EXPECT_TRUE(suggests_link_test(only_finding(wait)));
  EXPECT_EQ(triage_text(wait + "2026-06-26 06:14:09.1: E xla/service/rendezvous.cc:45] Thread is unstuck!\n").verdict,
            Verdict::healthy);
}

TEST(OtherCauses, OneRasReportOfUnequalCountsIsNeitherHealthyNorAnAccusation) {
  const auto report = [](int usual, int odd) {
    return fmt::format(
        "#0-0 (1a) MISMATCH\n  6 ranks have launched up to operation {}\n  2 ranks have launched up to operation {}\n"
        "  Rank 2 -- GPU 0 managed by process 57 on node 192.0.2.3\n  Rank 5 -- GPU 1 managed by process 58 on node "
        "192.0.2.3\n",
        usual, odd);
  };
  for (const std::string& unclear :
       {report(70, 69), report(70, 69) + report(90, 89), report(70, 71) + report(70, 71)}) {
    const RunResult result = triage_text(job_start() + unclear);
    EXPECT_EQ(result.verdict, Verdict::incomplete);
    EXPECT_THAT(result.findings, IsEmpty());
  }
  EXPECT_THAT(only_finding(job_start() + report(70, 69) + report(70, 69)).summary, HasSubstr("Ranks 2 and 5 on n3"));
  EXPECT_EQ(log_outcome(triage_text(job_start() + report(70, 69) + ranks_timed_out({0}))), "straggler:n3");
}

TEST(OtherCauses, AModulesErrorExplainsOnlyItsOwnCardsFlap) {
  const auto says = [](std::string_view text) { return kernel_says(2, fmt::format("mlx5_core 0000:{}", text)); };
  const std::string hot = says("3b:00.1: temp_warn:170:(pid 0): High temperature on sensors with bit set 0 1");
  EXPECT_EQ(log_outcome(triage_text(hot)), "overheated:n2");
  EXPECT_THAT(only_finding(hot + says("3b:00.0 ens1: Link down")).summary, HasSubstr("it overheated"));
  EXPECT_EQ(log_outcome(triage_text(hot + says("5e:00.0 ens2: Link down"))), "flapping:n2 overheated:n2");
  EXPECT_THAT(
      only_finding(says("3b:00.0: Port module event[error]: module 0, Cable error, Power budget exceeded")).summary,
      HasSubstr("Power budget exceeded"));
}

TEST(OtherCauses, OnlyAHostsOwnTroubleIsAReasonToAvoidIt) {
  EXPECT_THAT(hosts_to_avoid(triage_text(kernel_says(2, "NVRM: Xid (PCI:0000:cb:00): 79, pid=1") +
                                         kernel_says(3, "Out of memory: Killed process 9 (python)") +
                                         kernel_says(4, "nfs: server files1 not responding, still trying"))),
              ElementsAre("n2"));
  EXPECT_THAT(hosts_to_avoid(triage_text(job_start() + gave_up_on(2, {1}))), IsEmpty());
}

}  // namespace
}  // namespace fabric_probe::logs
