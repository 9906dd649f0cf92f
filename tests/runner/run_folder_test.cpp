#include "runner/run/run_folder.hpp"

#include <gtest/gtest.h>

#include <fstream>

#include "tests/common/files.hpp"

namespace fabric_probe {
namespace {

class RunFolders : public testing::Test {
 protected:
  RunFolder start_run(int second) const {
    RunFolder folder = RunFolder::create_under(scratch.path(), UtcTime(std::chrono::seconds(second)));
    std::ofstream(folder.path() / journal_name) << "{}\n";
    return folder;
  }
  std::filesystem::path finished_run(int second) const { return start_run(second).path(); }

  ScratchFolder scratch;
};

TEST_F(RunFolders, RunsThatStartTogetherGetAFolderEach) {
  EXPECT_EQ(start_run(0).path().filename(), "19700101T000000.000Z");
  EXPECT_EQ(start_run(0).path().filename(), "19700101T000000.001Z");
}

TEST_F(RunFolders, FolderCannotBeClaimedWhileItsRunLasts) {
  std::optional<RunFolder> first = RunFolder::claim(scratch.path() / "out");
  ASSERT_TRUE(first);
  EXPECT_FALSE(RunFolder::claim(scratch.path() / "out"));

  first.reset();
  EXPECT_TRUE(RunFolder::claim(scratch.path() / "out"));
}

TEST_F(RunFolders, ClearingSparesOtherFiles) {
  const auto result = scratch.write(result_name, "{}");
  const auto notes = scratch.write("notes.txt", "mine");

  RunFolder::claim(scratch.path())->clear();

  EXPECT_FALSE(exists(result));
  EXPECT_TRUE(exists(notes));
}

TEST_F(RunFolders, LatestIsTheNewestThatHasEnded) {
  EXPECT_EQ(latest_run(scratch.path()), std::nullopt);
  const auto newest_ended = finished_run(20);
  finished_run(10);
  const RunFolder running = start_run(30);
  scratch.write("zebra/record.jsonl", "");

  EXPECT_EQ(latest_run(scratch.path()), newest_ended);
}

TEST_F(RunFolders, OnlyTheNewestHundredAreKept) {
  std::vector<std::filesystem::path> runs(102);
  for (std::size_t age = 0; age < runs.size(); ++age) {
    runs[age] = finished_run(1000 - static_cast<int>(age));
  }

  remove_old_runs(scratch.path());

  for (std::size_t age = 0; age < runs.size(); ++age) {
    EXPECT_EQ(exists(runs[age]), age < 100) << age;
  }
}

TEST_F(RunFolders, WhatNoRunWroteIsNeverRemoved) {
  const auto annotated = finished_run(1);
  std::ofstream(annotated / "notes.txt") << "the run from the outage";
  const auto renamed = scratch.write("0-keep/record.jsonl", "");
  create_directory_symlink(renamed.parent_path(), scratch.path() / "19600101T000000.000Z");
  const RunFolder running = start_run(2);
  const auto plain = finished_run(3);

  remove_old_runs(scratch.path(), 0);

  EXPECT_TRUE(exists(annotated / journal_name));
  EXPECT_TRUE(exists(renamed));
  EXPECT_TRUE(exists(running.path() / journal_name));
  EXPECT_FALSE(exists(plain));
}

}  // namespace
}  // namespace fabric_probe
