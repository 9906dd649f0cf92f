#include "tests/runner/program_fixture.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <system_error>

#include "support/input.hpp"

namespace fabric_probe {
namespace {

std::vector<char*> c_strings_of(Words& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

}  // namespace

ProgramFixture::ProgramFixture() {
  for (const auto& [name, value] : process_environment()) {
    if (name == "PATH" || name == "LD_LIBRARY_PATH" || name.ends_with("SAN_OPTIONS")) {
      environment[name] = value;
    }
  }
  environment["HOME"] = scratch.path();
  environment["TMPDIR"] = scratch.path();
  scratch.write(".config/fabric-probe/fabric-probe.conf", "");  // hides the machine's own
}

std::string ProgramFixture::built(const std::string& name) {
  return std::filesystem::path(FABRIC_PROBE_BIN_DIR) / name;
}

ProgramOutcome ProgramFixture::execute(Words command) const {
  Words variables;
  for (const auto& [name, value] : environment) {
    variables.emplace_back(name).append("=").append(value);
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, scratch.path().c_str());
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "stdout", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "stderr", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  pid_t child = 0;
  const int error = posix_spawn(&child, command.front().c_str(), &actions, nullptr, c_strings_of(command).data(),
                                c_strings_of(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw std::system_error(error, std::generic_category(), command.front());
  }
  int status = 0;
  waitpid(child, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), contents("stdout"), contents("stderr")};
}

Words ProgramFixture::simulating(const std::string& faults) const {
  scratch.write("scenario.json", R"({"nodes": 4, "rails": 2, "seed": 7, "faults": [)" + faults + "]}");
  return {"--per-link", "--simulate", "scenario.json"};
}

std::string ProgramFixture::contents(const std::filesystem::path& relative) const {
  return read_bytes(scratch.path() / relative, 64 * mebibyte);
}

bool ProgramFixture::exists(const std::filesystem::path& relative) const {
  return std::filesystem::exists(scratch.path() / relative);
}

std::size_t occurrences_in(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + part.size())) {
    ++count;
  }
  return count;
}

}  // namespace fabric_probe
