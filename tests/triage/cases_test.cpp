#include <filesystem>

#include "support/input.hpp"
#include "tests/common/files.hpp"
#include "tests/triage/log_texts.hpp"

namespace fabric_probe::logs {
namespace {

std::string log_case(const std::string& name) {
  return read_bytes(source_path("tests/cases/logs/" + name + ".log"), mebibyte);
}

struct LogCase {
  std::string name;
  std::string outcome;
  std::string summary;
  std::string first_evidence;
  bool link_test = false;
};

TEST(LogCases, EachHasItsAnswer) {
  const std::vector<LogCase> cases{
      {"ucx-retry-exceeded", "retries-exceeded:", "LID 77 is what the failures have in common", "retry count exceeded",
       true},
      {"nccl-async-catastrophic", "down:n2", "fatal error on n2", "local catastrophic error", true},
      {"nccl-ras-incomplete", "node-lost:192.0.2.13", "A process on 192.0.2.13 stopped responding",
       "Process 4100 on node"},
      {"flight-recorder-missing-ranks", "straggler:", "Ranks 2 and 3 did not join", "missing ranks: {2, 3}"},
      {"hung-task-filesystem", "storage-error:", "blocked in the file system", "blocked for more than"},
      {"nccl-wc4-acs", "gpudirect-unavailable:n1,n2,n3", "ACS is the likely cause", "with error 4"},
      {"nvls-fabric-manager", "gpu-error:", "fabric manager", "Failed to bind NVLink SHARP"},
      {"mlx5-module-hot", "flapping:n3", "its module overheated", "High Temperature", true},
      {"oom-host-from-srun-label", "out-of-memory:n2", "GPU memory on n2", "CUDA out of memory"},
  };
  for (const LogCase& one : cases) {
    SCOPED_TRACE(one.name);
    const RunResult result = triage_text(log_case(one.name));
    ASSERT_EQ(log_outcome(result), one.outcome);
    EXPECT_THAT(result.findings[0].summary, HasSubstr(one.summary));
    EXPECT_THAT(result.findings[0].evidence.front(), HasSubstr(one.first_evidence));
    EXPECT_EQ(suggests_link_test(result.findings[0]), one.link_test);
  }
  EXPECT_EQ(triage_text(log_case("kmsg-healthy")).verdict, Verdict::healthy);
}

TEST(LogCases, PassingBenchmarksFromARealClusterAreHealthy) {
  const auto benchmarks = captured_path("nccl-tests/h100-17node-8gpu-logs");
  if (!benchmarks) {
    GTEST_SKIP() << "the captured logs are not beside the checkout";
  }
  int passed = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(*benchmarks)) {
    const std::string text = file.is_regular_file() ? read_bytes(file.path(), mebibyte) : "";
    if (text.find("Out of bounds values : 0 OK") != std::string::npos) {
      ++passed;
      EXPECT_EQ(triage_text(text).verdict, Verdict::healthy) << file.path();
    }
  }
  EXPECT_GT(passed, 0);
}

}  // namespace
}  // namespace fabric_probe::logs
