#include "triage/log_reader.hpp"

#include <algorithm>

#include "support/text.hpp"
#include "triage/job_lines.hpp"
#include "triage/kernel_lines.hpp"
#include "triage/line_prefix.hpp"
#include "triage/line_splitter.hpp"
#include "triage/line_text.hpp"
#include "triage/phrases.hpp"
#include "triage/step_rows.hpp"

namespace fabric_probe::logs {
namespace {

constexpr std::uint64_t most_lines_before_header = 200;
constexpr std::size_t most_pids_of_a_host = 16;
constexpr std::size_t longest_logger_prefix = 160;

}  // namespace

class LogReader::OpenFile {
 public:
  explicit OpenFile(FactKeeper& keeper) : keeper_(keeper), kernel_(keeper) {}

  void feed(std::string_view bytes) { splitter_.feed(bytes); }

  void finish() {
    splitter_.finish();
    if (steps_) {
      steps_->finish();
    } else if (bad_header_ && !keeper_.file().recognised) {
      throw InputError(*bad_header_);
    }
  }

 private:
  void read_line(std::string_view text, std::uint64_t number) {
    keeper_.file().lines = number;
    if (steps_) {
      steps_->read({text, 0, number});
      return;
    }
    if (++pieces_ <= most_lines_before_header && opens_step_table({text, 0, number})) {
      return;
    }
    PhraseMatch match = match_phrases(text);
    while (match.next_nccl_at) {
      const std::size_t end = glued_message_start(text, match);
      read_message(text.substr(0, end), match_phrases(text.substr(0, end)), number);
      text.remove_prefix(end);
      match = match_phrases(text);
    }
    read_message(text, match, number);
  }

  bool opens_step_table(const LogLine& line) {
    try {
      if (const auto columns = step_columns(line, keeper_.file().name)) {
        steps_.emplace(keeper_, *columns);
      }
    } catch (const InputError& error) {
      bad_header_ = error;  // jobs print other tables of ranks, so only the rest of the file can tell
    }
    return steps_.has_value();
  }

  std::size_t glued_message_start(std::string_view text, const PhraseMatch& match) {
    const auto tag = unglued_tag(text.substr(*match.nccl_at + 1, *match.next_nccl_at - *match.nccl_at - 1));
    return tag ? static_cast<std::size_t>(tag->host.data() - text.data()) : *match.next_nccl_at;
  }

  /// Where other output runs into a host's name, the process id tells which known host ends it.
  std::optional<NcclTag> unglued_tag(std::string_view prefix) {
    auto tag = nccl_tag(prefix);
    if (!tag || keeper_.known_host(tag->host) != nullptr) {
      return tag;
    }
    const std::string key = host_key(tag->host);
    for (std::size_t start = 0; start < key.size(); ++start) {
      const HostFacts* const known = keeper_.known_host(std::string_view(key).substr(start));
      if (known != nullptr && (start == 0 || std::ranges::count(known->pids, tag->pid) > 0)) {
        tag->host.remove_prefix(start);
        break;
      }
    }
    return tag;
  }

  HostFacts* tagged_host(const std::optional<NcclTag>& tag) {
    HostFacts* const host = tag ? keeper_.job_host(tag->host) : nullptr;
    if (host != nullptr && host->pids.size() < most_pids_of_a_host && std::ranges::count(host->pids, tag->pid) == 0) {
      host->pids.push_back(tag->pid);
    }
    return host;
  }

  /// Its key; empty where the line does not say.
  std::string logging_host(std::string_view text) {
    const std::string_view prefix = text.substr(0, longest_logger_prefix);
    const HostFacts* const host = keeper_.host(logger_host(prefix));
    if (host == nullptr) {
      return {};
    }
    return host_key(host->name);
  }

  void read_message(std::string_view text, const PhraseMatch& match, std::uint64_t number) {
    if (kernel_.awaits_trace(number) && has(text, "+0x")) {
      kernel_.read_trace_line({text, 0, number}, logging_host(text));
    }
    bool& recognised = keeper_.file().recognised;
    if (match.phrase == nullptr) {
      recognised = recognised || (text.starts_with('[') && is_dmesg_line(text));
      return;
    }
    const Phrase& phrase = *match.phrase;
    const LogLine line{text, match.at, number};
    if (match.nccl_at && text.substr(*match.nccl_at).starts_with("NCCL INFO")) {
      recognised = true;
      const LogLine info{text, *match.nccl_at, number};
      const auto tag = unglued_tag(info.prefix());
      if (HostFacts* const host = tagged_host(tag)) {
        read_nccl_info(keeper_, info, *host, tag->gpu);
      }
      if (phrase.topic == Topic::failure && match.at > info.at && has(line.prefix(), "[rank")) {
        // Another process's error, glued on.
        const std::size_t start = text.rfind("[rank", match.at);
        read_failure({text.substr(start), match.at - start, number}, phrase.sign);
      }
    } else if (phrase.topic == Topic::failure || phrase.topic == Topic::nccl_failure ||
               phrase.topic == Topic::nccl_warning) {
      recognised = recognised || match.nccl_at.has_value();
      read_failure(line, phrase.sign);
    } else {
      recognised = true;
      read_description(line, phrase);
    }
  }

  static bool is_dmesg_line(std::string_view text) {
    const std::string_view stamp = text.substr(0, until(text.substr(0, 32), "]").size() + 1);
    const bool readable = stamp.size() == std::string_view("[Fri Aug 30 11:11:22 2024]").size() && is_letter(stamp[1]);
    return readable ? wall_time(stamp).has_value() : after(stamp, ".").size() == 7 && uptime(stamp);
  }

  void read_failure(const LogLine& line, Sign sign) {
    LogEvent event{.sign = sign};
    const std::string_view prefix = line.prefix();
    const auto tag = unglued_tag(prefix);
    if (const HostFacts* const host = tagged_host(tag)) {
      event.host = host_key(host->name);
      event.gpu = tag->gpu;
      keeper_.place_label(launcher_label(prefix), *host);
    } else if (line.message().starts_with("exitcode")) {
      event.host = report_host_;
    } else {
      event.host = logging_host(line.text.substr(line.at - prefix.size(), prefix.size() + 2));
      event.label = event.host.empty() ? launcher_label(prefix) : "";
      event.rank = torch_rank(prefix);
    }
    if (KernelLines::reads(sign)) {
      keeper_.file().recognised = true;
      kernel_.read_failure(line, std::move(event));
    } else if (read_job_failure(keeper_, line, event)) {
      // A Python traceback alone is no sign that this is a job's log, let alone a healthy one.
      keeper_.file().recognised = keeper_.file().recognised || sign != Sign::traceback;
      keeper_.add(std::move(event), line);
    }
  }

  void read_description(const LogLine& line, const Phrase& phrase) {
    const std::string_view value = line.message().substr(phrase.text.size());
    if (phrase.topic == Topic::benchmark_rank) {
      place_rank(leading_number(after(line.prefix(), "Rank")), until(trim(after(value, " on ")), " "));
    } else if (phrase.topic == Topic::report_host) {
      const HostFacts* const host = keeper_.job_host(until(value, " "));
      report_host_ = host != nullptr ? host_key(host->name) : "";
    } else if (phrase.topic == Topic::report_rank) {
      place_rank(leading_number(value), report_host_);
    } else if (phrase.topic != Topic::job_log) {
      const std::string host = logging_host(line.text);
      if (phrase.topic == Topic::adapter_message) {
        kernel_.read_adapter_message(line, host);
      } else if (phrase.topic == Topic::shutdown) {
        kernel_.note_shutdown(host);
      } else if (phrase.topic == Topic::kernel_version) {
        kernel_.note_boot(host);
        if (HostFacts* const known = keeper_.host(host)) {
          known->kernel = until(value.substr(0, 64), " ");
        }
      }
    }
  }

  void place_rank(std::optional<int> rank, std::string_view name) {
    if (const HostFacts* const host = rank ? keeper_.job_host(name) : nullptr) {
      keeper_.place_rank(*rank, 0, *host);
    }
  }

  FactKeeper& keeper_;
  KernelLines kernel_;
  std::optional<StepRows> steps_;
  std::optional<InputError> bad_header_;
  std::uint64_t pieces_ = 0;
  std::string report_host_;  // of the entry of torchrun's failure report that is being read
  LineSplitter splitter_{[this](std::string_view text, std::uint64_t number) { read_line(text, number); }};
};

struct LogReader::State {
  FactKeeper keeper;
  std::optional<OpenFile> file;
};

LogReader::LogReader() : state_(std::make_unique<State>()) {}
LogReader::~LogReader() = default;

void LogReader::begin_file(std::string name, bool named_by_user) {
  state_->keeper.facts().files.push_back({std::move(name), named_by_user});
  state_->file.emplace(state_->keeper);
}

void LogReader::feed(std::string_view bytes) {
  state_->file->feed(bytes);
}

void LogReader::end_file(std::string damage) {
  state_->file->finish();
  state_->file.reset();
  state_->keeper.file().damage = std::move(damage);
}

const LogFacts& LogReader::facts() const {
  return state_->keeper.facts();
}

}  // namespace fabric_probe::logs
