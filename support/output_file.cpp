#include "support/output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <ostream>
#include <random>
#include <streambuf>
#include <system_error>

namespace fabric_probe {

OutputFile::OutputFile(std::filesystem::path file)
    : path_(std::move(file)), descriptor_(open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) {
    fail();
  }
}

OutputFile::~OutputFile() {
  close(descriptor_);
}

std::size_t OutputFile::write_some(std::string_view bytes) {
  const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
  if (written < 0 && errno != EINTR) {
    fail();
  }
  return written < 0 ? 0 : written;
}

void OutputFile::sync() {
  if (fdatasync(descriptor_) != 0 && errno != EINVAL) {
    fail();
  }
}

void OutputFile::fail() const {
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(), path_.string());
}

namespace {

class OutputFileBuffer : public std::streambuf {
 public:
  explicit OutputFileBuffer(OutputFile& file) : file_(file) {}

 protected:
  std::streamsize xsputn(const char* bytes, std::streamsize count) override {
    pending_.append(bytes, count);
    if (pending_.size() >= drain_bytes) {
      sync();
    }
    return count;
  }
  int_type overflow(int_type letter) override {
    pending_ += traits_type::to_char_type(letter);
    return letter;
  }
  int sync() final {
    while (!pending_.empty()) {
      pending_.erase(0, file_.write_some(pending_));
    }
    return 0;
  }

 private:
  static constexpr std::size_t drain_bytes = 1 << 16;

  OutputFile& file_;
  std::string pending_;
};

void write_whole_file(const std::filesystem::path& file, const std::function<void(std::ostream&)>& write) {
  OutputFile output(file);
  OutputFileBuffer buffer(output);
  std::ostream stream(&buffer);
  stream.exceptions(std::ios::badbit);  // lets the buffer's own exception through
  write(stream);
  stream.flush();
  output.sync();
}

}  // namespace

void write_atomically(const std::filesystem::path& file, const std::function<void(std::ostream&)>& write) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::file_status old = fs::status(file, ignored);
  if (fs::exists(old) && !fs::is_regular_file(old)) {
    write_whole_file(file, write);  // a pipe or device is written to, never replaced
    return;
  }
  const fs::path target = fs::exists(old) ? fs::canonical(file) : file;  // a symbolic link stays one
  const fs::path draft = target.parent_path() / fmt::format(".fabric-probe-{:08x}.tmp", std::random_device{}());
  try {
    write_whole_file(draft, write);
    if (fs::exists(old)) {
      fs::permissions(draft, old.permissions(), ignored);
    }
    fs::rename(draft, target);
  } catch (const std::system_error& error) {
    fs::remove(draft, ignored);
    throw std::system_error(error.code(), file.string());
  } catch (...) {
    fs::remove(draft, ignored);
    throw;
  }
}

}  // namespace fabric_probe
