#include "support/output_file.hpp"

#include <gmock/gmock.h>

#include <ostream>
#include <system_error>
#include "support/input.hpp"
#include "tests/common/files.hpp"

namespace fabric_probe {
namespace {

TEST(WriteAtomically, FailureHalfWayLeavesTheOldFileAndNothingElse) {
  const ScratchFolder folder;
  const auto file = folder.write("baseline.json", "old");
  const auto fails_half_way = [](std::ostream& out) {
    out << std::string(mebibyte, 'x');
    throw std::logic_error("half way");
  };
  EXPECT_THROW(write_atomically(file, fails_half_way), std::logic_error);
  EXPECT_EQ(read_text(file, mebibyte), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(WriteAtomically, ReplacesTheTargetOfASymbolicLinkAndKeepsItsMode) {
  namespace fs = std::filesystem;
  const ScratchFolder folder;
  const auto target = folder.write("site/baseline.json", "old");
  fs::permissions(target, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(target, folder.path() / "link");
  write_atomically(folder.path() / "link", [](std::ostream& out) { out << "new " << 1; });
  EXPECT_EQ(read_text(target, mebibyte), "new 1");
  EXPECT_EQ(fs::status(target).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST(WriteAtomically, MissingFolderIsNamedByTheFileAskedFor) {
  const ScratchFolder folder;
  EXPECT_THAT([&] { write_atomically(folder.path() / "absent/b.json", [](std::ostream& out) { out << "x"; }); },
              testing::ThrowsMessage<std::system_error>(testing::HasSubstr("absent/b.json: No such file")));
}

}  // namespace
}  // namespace fabric_probe
