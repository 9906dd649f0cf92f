#include "record/journal_compression.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/file.h>

#include "record/journal.hpp"
#include "record/summary_file.hpp"
#include "support/owned_descriptor.hpp"
#include "tests/common/files.hpp"
#include "tests/common/refusal.hpp"

namespace fabric_probe {
namespace {

class CompressedJournal : public testing::Test {
 protected:
  static constexpr std::size_t flow_count = 800;  // several of zstd's blocks

  CompressedJournal() {
    RunRecord record = read_journal(source_path("tests/record/samples/journal-v1.jsonl"));
    record.flows.resize(flow_count, record.flows.front());
    for (std::uint32_t round = 0; round < flow_count; ++round) {
      record.flows[round].round = round * round;
    }
    JournalWriter(plain).catch_up(record);
  }

  std::string compressed_bytes() const {
    compress_journal(plain);
    return read_bytes(packed, mebibyte);
  }

  ScratchFolder scratch;
  std::filesystem::path plain = scratch.path() / "record.jsonl";
  std::filesystem::path packed = scratch.path() / "record.jsonl.zst";
};

TEST_F(CompressedJournal, ReadsAsTheOriginalAndKeepsItsModeAndTime) {
  const std::string text = read_bytes(plain, mebibyte);
  const auto written = last_write_time(plain) - std::chrono::days(40);
  last_write_time(plain, written);
  permissions(plain, std::filesystem::perms{0640});

  const auto sizes = compress_journal(plain);

  ASSERT_TRUE(sizes);
  EXPECT_EQ(sizes->bytes_before, text.size());
  EXPECT_EQ(sizes->bytes_after, file_size(packed));
  EXPECT_FALSE(exists(plain));
  EXPECT_TRUE(last_write_time(packed) == written);
  EXPECT_EQ(status(packed).permissions(), std::filesystem::perms{0640});
  EXPECT_EQ(read_stored_line(packed, 1), text.substr(0, text.find('\n')));
  JournalWriter(plain).catch_up(read_journal(packed));
  EXPECT_TRUE(read_bytes(plain, mebibyte) == text);
}

TEST_F(CompressedJournal, CutShortGivesWhatPrecedesTheCut) {
  const std::string bytes = compressed_bytes();
  const RunRecord record = read_journal(scratch.write("cut.zst", bytes.substr(0, bytes.size() - 20)));
  EXPECT_THAT(record.flows.size(), testing::AllOf(testing::Gt(flow_count / 2), testing::Lt(flow_count)));
  EXPECT_FALSE(record.end);
  for (const std::size_t size : {0, 3, 100}) {
    EXPECT_THAT(refusal_from([&] { read_journal(scratch.write("cut.zst", bytes.substr(0, size))); }),
                testing::HasSubstr("cut.zst: is cut short"));
  }
}

TEST_F(CompressedJournal, DamageNeverChangesAFinishedRun) {
  const std::string text = read_bytes(plain, mebibyte);
  const std::string bytes = compressed_bytes();
  for (std::size_t at = 0; at < bytes.size(); at += bytes.size() / 7) {
    std::string damaged = bytes;
    damaged[at] = static_cast<char>(~damaged[at]);
    try {
      if (const RunRecord record = read_journal(scratch.write("damaged.zst", damaged)); record.end) {
        JournalWriter(plain).catch_up(record);
        EXPECT_TRUE(read_bytes(plain, mebibyte) == text) << at;
      }
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("damaged.zst"));
    }
  }
  const std::string wrong_checksum = bytes.substr(0, bytes.size() - 4) + "abcd";
  EXPECT_THAT(refusal_from([&] { read_journal(scratch.write("damaged.zst", wrong_checksum)); }),
              testing::HasSubstr("damaged.zst: is damaged, or not a zstd file"));
}

TEST_F(CompressedJournal, WhatAKilledProcessLeftIsReplaced) {
  const auto draft = scratch.write(".fabric-probe-zst-abcdef.tmp", "half");
  scratch.write(packed.filename(), "stale");

  compress_journal(plain);

  EXPECT_FALSE(exists(draft));
  EXPECT_EQ(read_journal(packed).flows.size(), flow_count);
}

TEST_F(CompressedJournal, OneThatIsGoneOrBeingCompressedIsLeftAlone) {
  EXPECT_FALSE(compress_journal(scratch.path() / "absent.jsonl"));
  const OwnedDescriptor other(open(plain.c_str(), O_RDONLY));
  ASSERT_EQ(flock(other.get(), LOCK_EX), 0);
  EXPECT_FALSE(compress_journal(plain));
  EXPECT_TRUE(exists(plain));
}

TEST_F(CompressedJournal, OriginalStaysWhereTheCopyCannotTakeItsPlace) {
  scratch.write("record.jsonl.zst/in-the-way", "");
  EXPECT_THROW(compress_journal(plain), std::system_error);
  EXPECT_EQ(read_journal(plain).flows.size(), flow_count);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(scratch.path()), {}), 2);
}

}  // namespace
}  // namespace fabric_probe
