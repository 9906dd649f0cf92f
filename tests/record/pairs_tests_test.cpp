#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <functional>
#include <map>

#include "record/pairs_csv.hpp"
#include "tests/common/files.hpp"
#include "tests/common/refusal.hpp"

namespace fabric_probe {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// "a>b=391 b~c=failed", where "~" has no direction.
std::string flows_of(const RunRecord& record) {
  std::string flows;
  for (const FlowSample& flow : record.flows) {
    flows += fmt::format("{}{}{}{}={}", flows.empty() ? "" : " ", record.link_id(flow.plan.sender.link),
                         flow.plan.undirected ? '~' : '>', record.link_id(flow.plan.receiver.link),
                         flow.failure ? std::string(name_of(flow.failure->cause))
                                      : fmt::format("{:g}", flow.measured.throughput->rate.value));
  }
  return flows;
}

/// A line for each test, then one for each gap.
std::vector<std::string> outline_of(const PairResults& pairs) {
  std::vector<std::string> lines;
  for (const PairTest& test : pairs.tests) {
    lines.push_back(test.name + ": " + flows_of(test.record));
  }
  for (const Gap& gap : pairs.not_covered) {
    lines.push_back((gap.expected ? "missing " : "left out ") + gap.what);
  }
  return lines;
}

std::vector<std::string> outline_of_text(std::string_view text) {
  return outline_of(parse_pair_results(text, "p.csv"));
}

TEST(PairsSummary, EachTestAndGpuCountIsARunOfItsOwn) {
  EXPECT_THAT(outline_of(read_pair_results(source_path("tests/fuzz/seeds/pairs_csv/summary.csv"))),
              ElementsAre("all_reduce_perf, 4 GPUs per node: n01~n02=80 n01~n03=no-answer",
                          "all_reduce_perf, 8 GPUs per node: n01~n02=160",
                          "sendrecv_perf, 8 GPUs per node: n02~n03=120", "left out 1 row with more than two hosts"));
}

TEST(PairsSummary, BothHostsMayBeListedInManyWays) {
  for (const std::string hosts : {"n[1-2]", "n[1,2]", "n1,n2", "n1 n2", "(n1, n2)", "['n1', 'n2']", "n1 <-> n2"}) {
    EXPECT_THAT(
        outline_of_text("Run on 16 nodes, 400 Gb/s\nhosts;gbps\n" + hosts + ";5\nn[3-4];\nAll done;\nTotal;5\n"),
        ElementsAre(": n1~n2=5 n3~n4=no-answer"))
        << hosts;
  }
  EXPECT_THAT(outline_of_text("pair,gbps\nn1->n2,5\n"), ElementsAre(": n1>n2=5"));
  EXPECT_THAT(outline_of_text("nodes,nodelist,algbw,busbw\n2,n[1-2],1,2\n"), ElementsAre(": n1~n2=16"));
  EXPECT_THAT(outline_of_text("node_a,node_b,gbps\nn1,n2,5\n"), ElementsAre(": n1~n2=5"));
}

TEST(PairsSummary, WhatIsNotTwoHostsIsNamed) {
  EXPECT_THAT(refusal_from([] { outline_of_text("nodes,gbps\nn[1-2],5\nn[4-3],5\n"); }),
              HasSubstr("p.csv:3: \"n[4-3]\" is not a list of hosts"));
  EXPECT_THAT(refusal_from([] { outline_of_text("nodes,gbps\n2,5\n2,6\n"); }),
              HasSubstr("p.csv:2: column \"nodes\" has \"2\", not two hosts"));
}

TEST(PairsSummary, SizesAreApartButLabelsDivideNothing) {
  EXPECT_THAT(outline_of_text("src,dst,size,gbps\na,b,65536,9\na,b,1048576,10\n"),
              ElementsAre("1 MiB: a>b=10", "64 KiB: a>b=9"));
  EXPECT_THAT(outline_of_text("test,src,dst,bytes,gbps\n1,a,b,900,9\n2,b,a,500,5\n"), ElementsAre(": a>b=9 b>a=5"));
}

bool loses_its_directions(int endpoints, const std::function<double(int, int)>& gbps) {
  std::string csv = "src,dst,gbps\n";
  for (int from = 0; from < endpoints; ++from) {
    for (int to = 0; to < endpoints; ++to) {
      csv += gbps(from, to) < 0 ? "" : fmt::format("e{},e{},{}\n", from, to, gbps(from, to));
    }
  }
  return parse_pair_results(csv, "p.csv").tests.at(0).record.flows.at(0).plan.undirected;
}

TEST(PairsDirection, EachPairOnceHasNone) {
  for (const std::string name : {"two-groups", "near-pairs-faster", "slow-pairs"}) {
    const PairResults pairs = read_pair_results(source_path("tests/cases/pairs") / (name + "-once-per-pair.csv"));
    EXPECT_TRUE(pairs.tests.at(0).record.flows.at(0).plan.undirected) << name;
  }
  EXPECT_TRUE(loses_its_directions(8, [](int from, int to) {
    return from > to ? -1 : from == 3 || to == 3 ? 90 : 100;
  }));
  // The last of one group and the first of the next are each slow in one column only.
  for (int first_group = 2; first_group <= 10; ++first_group) {
    EXPECT_TRUE(loses_its_directions(12, [&](int from, int to) {
      return from > to ? -1 : (from < first_group) == (to < first_group) ? 100 : 60;
    })) << first_group;
  }
}

TEST(PairsDirection, TablesThatHaveDirectionsKeepThem) {
  EXPECT_FALSE(loses_its_directions(8, [](int, int) { return 100; }));
  EXPECT_FALSE(loses_its_directions(8, [](int from, int to) { return to == (from + 1) % 8 ? 100 : -1; }));
  EXPECT_FALSE(loses_its_directions(8, [](int from, int to) { return from > to ? -1 : from == 3 ? 90 : 100; }));
  EXPECT_FALSE(loses_its_directions(8, [](int from, int to) { return from > to ? -1 : to == 5 ? 0 : 100; }));
}

std::string nccl_start(std::string_view test) {
  return fmt::format("# Collective test starting: {}\n# nThread 1 nGpus 1 minBytes 1024 maxBytes 4096 step: 2\n", test);
}

std::string nccl_ranks(const std::vector<std::string>& hosts) {
  std::string lines;
  for (std::size_t rank = 0; rank < hosts.size(); ++rank) {
    lines += fmt::format("#  Rank  {} Group  0 Pid 77 on {} device  0 [0000:1b:00] GPU\n", rank, hosts[rank]);
  }
  return lines;
}

std::string nccl_end(double gigabytes_per_s, std::string_view check = "0 OK") {
  return fmt::format("# Out of bounds values : {}\n# Avg bus bandwidth    : {} \n", check, gigabytes_per_s);
}

TEST(PairsLogs, NcclRunsThatFailAtAnyStageCountAgainstTheirPair) {
  const ScratchFolder folder;
  const std::string start = nccl_start("alltoall_perf");
  folder.write("g_n1_n2.log", start + nccl_ranks({"n1", "n1", "n2", "n2"}) + nccl_end(10) +
                                  nccl_start("sendrecv_perf") + nccl_ranks({"n1", "n2"}) + nccl_end(5));
  folder.write("g_n1_n3.log", start + nccl_ranks({"n1", "n1", "n3", "n3"}));
  folder.write("g_n1_n4.log", start + "n4: Test NCCL failure common.cu:1 'network error'\n");
  folder.write("g_n2_n3.log", start + nccl_ranks({"n2", "n2", "n3", "n3"}) + nccl_end(10, "3 FAILED"));
  folder.write("g_n2_n4.log", "srun: error: Unable to allocate resources\n");
  folder.write("g_n3_n4.log", start + "n3: Test CUDA failure common.cu:1 'out of memory'\n");
  folder.write("more/all.log", start + nccl_ranks({"n1", "n2", "n3"}) + nccl_end(9));
  folder.write("notes.txt", "Tuesday\n");
  folder.write(".git/config", "");
  const PairResults pairs = read_pair_results(folder.path());
  EXPECT_THAT(outline_of(pairs),
              testing::UnorderedElementsAre(
                  "alltoall_perf, 2 GPUs per node: n1~n2=80 n1~n3=no-answer n1~n4=no-answer n2~n3=corrupt-data",
                  "sendrecv_perf, 1 GPU per node: n1~n2=40", "missing g_n2_n4.log", "missing g_n3_n4.log",
                  "left out more/all.log", "left out notes.txt"));
  EXPECT_THAT(pairs.tests.at(0).record.flows.at(2).failure->detail, HasSubstr("g_n1_n4.log says \"n4: Test NCCL"));
}

TEST(PairsLogs, OlderNcclLogsWithALaunchersPrefixTakeTheTestFromTheirName) {
  const ScratchFolder folder;
  const auto file = folder.write("allreduce.out",
                                 "[1,0]<stdout>:# nThread 1 nGpus 1 minBytes 8 maxBytes 8 step: 2(factor)\r\n"
                                 "[1,0]<stdout>:#   Rank  0 Pid 5 on a device  0 [0x07] GPU\r\n"
                                 "[1,0]<stdout>:#   Rank  1 Pid 5 on b device  0 [0x07] GPU\r\n"
                                 "[1,0]<stdout>:# Avg bus bandwidth    : 2.5 \r\n");
  EXPECT_THAT(outline_of(read_pair_results(file)), ElementsAre("all_reduce_perf, 1 GPU per node: a~b=20"));
}

std::string perftest_log(int local_lid, int remote_lid, std::string_view rows, std::string_view title = "RDMA_Write") {
  return fmt::format(
      "                    {} BW Test\n Dual-port       : OFF\t\tDevice         : mlx5_0\n"
      " local address: LID {:#04x} QPN 0x01 PSN 0x02\n remote address: LID {:#04x} QPN 0x01 PSN 0x02\n"
      " #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]\n{}",
      title, local_lid, remote_lid, rows);
}

constexpr std::string_view perftest_row = " 65536 5000 99 90 0.1\n";
constexpr const char* perftest_waiting = "* Waiting for client to connect... *\n";

TEST(PairsLogs, PerftestHostsComeFromFileNames) {
  for (const auto& [name, hosts] : std::map<std::string, std::string>{{"ib_write_bw_n01_n02.log", "n01>n02"},
                                                                      {"gpu-01-to-gpu-02_64k.txt", "gpu-01>gpu-02"},
                                                                      {"bw-gpu-01-gpu-02.log", "gpu-01>gpu-02"},
                                                                      {"n01/n02.out", "n01>n02"},
                                                                      {"10.0.0.1_10.0.0.2", "10.0.0.1>10.0.0.2"},
                                                                      {"result.log", "LID 0x1>LID 0x2"}}) {
    const ScratchFolder folder;
    folder.write(name, perftest_log(1, 2, perftest_row));
    EXPECT_THAT(outline_of(read_pair_results(folder.path())), ElementsAre("ib_write_bw: " + hosts + "=90")) << name;
  }
}

TEST(PairsLogs, PerftestAddressesOverruleTheOrderInANameAndServersAreNotCountedTwice) {
  const ScratchFolder folder;
  folder.write("n1_n2_client.log", perftest_log(2, 1, perftest_row));
  folder.write("n1_n2_server.log", perftest_waiting + perftest_log(1, 2, perftest_row));
  folder.write("n1_n3_server.log", perftest_waiting + perftest_log(1, 3, perftest_row));
  folder.write("n2_n3_client.log", "Couldn't connect to n2:18515\n");
  EXPECT_THAT(outline_of(read_pair_results(folder.path())),
              ElementsAre("ib_write_bw: n2>n1=90 n3>n1=90", "missing n2_n3_client.log"));
}

TEST(PairsLogs, PerftestSizesVerbsAndDevicesAreApart) {
  const ScratchFolder folder;
  folder.write("n1_n2.log", perftest_log(1, 2, " 2 5000 1 1 3\n 65536 5000 99 90 0.1\n 131072 5000 99 95 0.1\n"));
  folder.write("n1_n3.log", perftest_log(1, 3, " 65536 5000 99 91 0.1\n Failed status 12: wr_id 0 syndrom 0x81\n"));
  folder.write("read_n1_n2.log", perftest_log(1, 2, perftest_row, "RDMA_Read"));
  folder.write("both_n1_n2_mlx5_0.log", perftest_log(1, 2, perftest_row, "Send Bidirectional"));
  EXPECT_THAT(outline_of(read_pair_results(folder.path())),
              ElementsAre("ib_read_bw, 64 KiB: n2>n1=90", "ib_send_bw -b on mlx5_0, 64 KiB: n1~n2=90",
                          "ib_write_bw, 64 KiB: n1>n2=90 n1>n3=91", "ib_write_bw, 128 KiB: n1>n2=95 n1>n3=no-answer",
                          "left out n1_n2.log"));
}

TEST(PairsLogs, RoceEndsAreTheirAddressesAndPerftestsMegabytesAreBinary) {
  EXPECT_THAT(outline_of(read_pair_results(source_path("tests/fuzz/seeds/pairs_csv/perftest.log"))),
              ElementsAre("ib_write_bw: 10.1.0.7>10.1.0.8=83.8861"));
}

TEST(PairsLogs, FolderWithNoPairIsRefused) {
  const ScratchFolder folder;
  EXPECT_THAT(refusal_from([&] { read_pair_results(folder.path()); }), HasSubstr("holds no result of nccl-tests"));
  folder.write("loop.log", perftest_log(1, 1, perftest_row));
  EXPECT_THAT(refusal_from([&] { read_pair_results(folder.path()); }),
              HasSubstr("loop.log: a run that is not between two hosts"));
}

TEST(PairsLogs, CapturedLogsAndTheirSummaryReadAlike) {
  const auto folder = captured_path("nccl-tests");
  if (!folder) {
    GTEST_SKIP() << "the captured files are not beside this checkout";
  }
  const PairResults summary = read_pair_results(*folder / "h100-17node-summary.csv");
  ASSERT_EQ(summary.tests.size(), 6U);
  std::size_t flows = 0;
  std::ptrdiff_t failures = 0;
  for (const PairTest& test : summary.tests) {
    EXPECT_EQ(test.record.links.size(), 17U);
    flows += test.record.flows.size();
    failures +=
        std::ranges::count_if(test.record.flows, [](const FlowSample& flow) { return flow.failure.has_value(); });
  }
  EXPECT_EQ(flows, 810U);  // as the publisher counts them
  EXPECT_EQ(failures, 34);
  const std::vector<std::string> rows = outline_of(summary);
  EXPECT_THAT(outline_of(read_pair_results(*folder / "h100-17node-8gpu-logs")), ElementsAre(rows.at(2), rows.at(5)));
}

}  // namespace
}  // namespace fabric_probe
