#include "record/stored/pairs_log_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "support/text.hpp"

namespace fabric_probe::stored {
namespace {

constexpr std::size_t longest_quoted_error = 160;
constexpr double largest_logged_rate = 1e12;

bool line_has(std::string_view line, std::string_view part) {
  return line.find(part) != std::string_view::npos;
}

std::vector<std::string_view> blank_separated(std::string_view text) {
  constexpr std::string_view blanks = " \t";
  std::vector<std::string_view> words;
  for (std::size_t at = 0; (at = text.find_first_not_of(blanks, at)) != std::string_view::npos;) {
    words.push_back(text.substr(at, text.find_first_of(blanks, at) - at));
    at += words.back().size();
  }
  return words;
}

/// The word that follows `label` and any colon; empty where there is none.
std::string_view word_after(std::string_view line, std::string_view label) {
  const std::size_t at = line.find(label);
  if (at == std::string_view::npos) {
    return "";
  }
  const auto words = blank_separated(line.substr(at + label.size()));
  const std::size_t first = !words.empty() && words.front() == ":" ? 1 : 0;
  return first < words.size() ? words[first] : "";
}

std::optional<double> logged_rate(std::string_view word) {
  const auto rate = parse_number(word);
  return rate && *rate >= 0 && *rate < largest_logged_rate ? rate : std::nullopt;
}

class NcclLogReader {
 public:
  std::vector<NcclTestRun> read(std::string_view text) {
    for (const std::string_view line : split(text, '\n')) {
      if (line_has(line, "Collective test starting:")) {
        begin_run().setup.test = word_after(line, "starting:");
      } else if (line_has(line, "nThread ") && line_has(line, "minBytes ")) {
        // Older versions print no line before this one.
        NcclTestRun& run = runs_.empty() || !runs_.back().setup.size.empty() ? begin_run() : runs_.back();
        run.setup.add_size(word_after(line, "minBytes"));
        run.setup.add_size(word_after(line, "maxBytes"));
      } else if (!runs_.empty()) {
        read_line(runs_.back(), line);
      }
    }
    return std::move(runs_);
  }

 private:
  NcclTestRun& begin_run() {
    ranks_.clear();
    return runs_.emplace_back();
  }

  void read_line(NcclTestRun& run, std::string_view line) {
    if (line_has(line, " Rank ") && line_has(line, " Pid ") && line_has(line, " device ")) {
      add_rank(run, word_after(line, " Rank "), word_after(line, " on "));
    } else if (line_has(line, "Avg bus bandwidth")) {
      if (const auto gigabytes = logged_rate(word_after(line, "Avg bus bandwidth"))) {
        run.bus_bandwidth = Gbps{*gigabytes * 8};
      }
    } else if (line_has(line, "Out of bounds values")) {
      run.has_wrong_values = line_has(line, "FAILED");
    } else if (run.first_error.empty() && (line_has(line, "Test NCCL failure") || line_has(line, "Test timeout") ||
                                           line_has(line, "Test CUDA failure"))) {
      run.first_error = trim(line).substr(0, longest_quoted_error);
      run.has_cuda_failure = line_has(line, "Test CUDA failure");
    }
  }

  void add_rank(NcclTestRun& run, std::string_view rank, std::string_view host) {
    if (host.empty() || !ranks_.insert(rank).second) {
      return;
    }
    // A third host shows that this is no pair, so the rest are not kept.
    if (run.hosts.size() < 3 && std::ranges::find(run.hosts, host) == run.hosts.end()) {
      run.hosts.emplace_back(host);
    }
    run.setup.gpus = fmt::format("{:g}", static_cast<double>(ranks_.size()) / static_cast<double>(run.hosts.size()));
  }

  std::vector<NcclTestRun> runs_;
  std::set<std::string_view> ranks_;
};

/// perftest prints a GID as 16 decimal bytes. The IPv4 address in it, or else the GID in IPv6 notation.
std::string address_of_gid(std::string_view gid) {
  std::array<std::uint64_t, 16> bytes{};
  const auto pieces = split(gid, ':');
  if (pieces.size() != bytes.size()) {
    return "";
  }
  std::ranges::transform(pieces, bytes.begin(), [](auto piece) { return parse_unsigned(piece).value_or(0); });
  if (bytes[0] == 0 && bytes[10] == 0xff && bytes[11] == 0xff) {
    return fmt::format("{}.{}.{}.{}", bytes[12], bytes[13], bytes[14], bytes[15]);
  }
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    text += fmt::format("{}{:x}", at == 0 ? "" : ":", bytes.at(at) << 8 | bytes.at(at + 1));
  }
  return text;
}

class PerftestLogReader {
 public:
  std::vector<PerftestRun> read(std::string_view text) {
    for (const std::string_view line : split(text, '\n')) {
      if (line_has(line, "Waiting for client to connect")) {
        next_is_server_ = true;
      } else if (trim(line).ends_with(" Test") && (line_has(line, " BW ") || line_has(line, " Latency "))) {
        begin_run(line);
      } else if (in_bandwidth_test_) {
        read_line(runs_.back(), line);
      }
    }
    return std::move(runs_);
  }

 private:
  void begin_run(std::string_view title) {
    const bool is_server = std::exchange(next_is_server_, false);
    in_bandwidth_test_ = line_has(title, " BW ");
    gbps_per_unit_.reset();
    address_ = nullptr;
    if (in_bandwidth_test_) {
      runs_.push_back({.program = line_has(title, "RDMA_Write")  ? "ib_write_bw"
                                  : line_has(title, "RDMA_Read") ? "ib_read_bw"
                                  : line_has(title, "Atomic")    ? "ib_atomic_bw"
                                                                 : "ib_send_bw",
                       .is_server = is_server,
                       .is_bidirectional = line_has(title, "Bidirectional")});
    }
  }

  void read_line(PerftestRun& run, std::string_view line) {
    if (line_has(line, "Dual-port")) {
      run.device = word_after(line, "Device");
    } else if (line_has(line, "local address:") || line_has(line, "remote address:")) {
      address_ = line_has(line, "local address:") ? &run.local_address : &run.remote_address;
      if (const auto lid = parse_unsigned(word_after(line, "LID"), 16); lid > 0U && address_->empty()) {
        *address_ = fmt::format("LID {:#x}", *lid);
      }
    } else if (line_has(line, "GID:") && address_ != nullptr && address_->empty()) {
      *address_ = address_of_gid(word_after(line, "GID:"));
    } else if (line_has(line, "BW average[")) {
      // Older versions print "MB/sec" for the same 2^20 bytes.
      gbps_per_unit_ = line_has(line, "BW average[Gb") ? 1 : 8.0 * (1 << 20) / 1e9;
    } else if (line_has(line, "Failed") || line_has(line, "Completion with error") || line_has(line, "Unable to") ||
               line_has(line, "Couldn't")) {
      if (run.first_error.empty()) {
        run.first_error = trim(line).substr(0, longest_quoted_error);
      }
    } else if (gbps_per_unit_) {
      read_result(run, blank_separated(line));
    }
  }

  /// Size, iterations, peak, average and message rate.
  void read_result(PerftestRun& run, std::vector<std::string_view> words) const {
    constexpr std::size_t result_columns = 5;
    constexpr std::size_t average_column = 3;
    words.erase(words.begin(), std::ranges::find_if(words, [](auto word) { return parse_unsigned(word).has_value(); }));
    if (words.size() >= result_columns && parse_unsigned(words[1]) && parse_number(words[2])) {
      if (const auto average = logged_rate(words[average_column])) {
        run.gbps_by_size[*parse_unsigned(words[0])].push_back(*average * *gbps_per_unit_);
      }
    }
  }

  std::vector<PerftestRun> runs_;
  bool next_is_server_ = false;
  bool in_bandwidth_test_ = false;
  std::optional<double> gbps_per_unit_;
  std::string* address_ = nullptr;  // the one that a GID on the next line belongs to
};

}  // namespace

std::vector<NcclTestRun> parse_nccl_tests_log(std::string_view text) {
  return line_has(text, "minBytes ") || line_has(text, "Collective test starting:") ? NcclLogReader().read(text)
                                                                                    : std::vector<NcclTestRun>{};
}

std::vector<PerftestRun> parse_perftest_log(std::string_view text) {
  return line_has(text, " BW ") ? PerftestLogReader().read(text) : std::vector<PerftestRun>{};
}

}  // namespace fabric_probe::stored
