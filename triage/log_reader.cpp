#include "triage/log_reader.hpp"

#include <algorithm>
#include <utility>

#include "support/text.hpp"
#include "triage/error_words.hpp"
#include "triage/formats/fields.hpp"
#include "triage/formats/line_format.hpp"
#include "triage/job_lines.hpp"
#include "triage/kernel_lines.hpp"
#include "triage/line_prefix.hpp"
#include "triage/line_splitter.hpp"
#include "triage/line_text.hpp"
#include "triage/open_messages.hpp"
#include "triage/step_rows.hpp"
#include "triage/writers.hpp"

namespace fabric_probe::logs {
namespace {

constexpr std::uint64_t most_lines_before_header = 200;
constexpr std::uint64_t most_lines_to_error_trace = 20;
constexpr std::uint64_t longest_traceback_lines = 60;

bool is_named_like_a_log(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return has(name, ".log") || has(name, ".out") || has(name, ".err") || has(name, "stderr") || has(name, "stdout");
}

/// The errors of a machine's other services are not the job's.
bool is_job_service(std::string_view program) {
  return has(program, "fabricmanager") || program.starts_with("python") || program == "torchrun";
}

}  // namespace

class LogReader::OpenFile {
 public:
  explicit OpenFile(FactKeeper& keeper) : keeper_(keeper), kernel_(keeper), open_(keeper) {}

  void feed(std::string_view bytes) { splitter_.feed(bytes); }

  void finish() {
    splitter_.finish();
    open_.finish();
    // Folders hold source code and notes too, which speak of errors.
    LogFile& file = keeper_.file();
    const bool ends_badly = any_error_ || last_complaint_line_ > file.last_progress_line;
    file.recognised = file.recognised || (ends_badly && (file.named_by_user || is_named_like_a_log(file.name)));
    if (steps_) {
      steps_->finish();
    } else if (bad_header_ && !keeper_.file().recognised) {
      throw InputError(*bad_header_);
    }
  }

 private:
  void read_line(std::string_view text, std::uint64_t number) {
    previous_line_ = std::exchange(keeper_.file().lines, number);
    if (steps_) {
      steps_->read({text, 0, number});
      return;
    }
    if (++pieces_ <= most_lines_before_header && opens_step_table({text, 0, number})) {
      return;
    }
    FormatMatch match = match_format(text);
    while (match.next_nccl_at) {
      const std::size_t end = glued_message_start(text, match);
      read_message(text.substr(0, end), match_format(text.substr(0, end)), number);
      text.remove_prefix(end);
      match = match_format(text);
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

  std::size_t glued_message_start(std::string_view text, const FormatMatch& match) {
    const auto tag = writer_in(keeper_, text.substr(*match.nccl_at + 1, *match.next_nccl_at - *match.nccl_at - 1)).tag;
    return tag ? static_cast<std::size_t>(tag->host.data() - text.data()) : *match.next_nccl_at;
  }

  void read_message(std::string_view text, const FormatMatch& match, std::uint64_t number) {
    if (kernel_.awaits_trace(number) && has(text, "+0x")) {
      kernel_.read_trace_line({text, 0, number}, logging_host(keeper_, text));
    }
    const LogLine line{text, match.at, number};
    const bool is_nccl_info = match.nccl_at && text[*match.nccl_at + std::string_view("NCCL ").size()] == 'I';
    if (is_nccl_info) {
      read_nccl_info_line(line, match);
      return;
    }
    const auto cause_at = open_.awaits_cause() ? open_.take_cause(line) : std::nullopt;
    if (match.format != nullptr && reports_failure(*match.format, line)) {
      read_failure(line, *match.format, {.from_nccl = match.nccl_at.has_value(), .stated = cause_at.has_value()});
    } else if (cause_at) {
      read_unknown_error({text, *cause_at, number}, {.kind = EventKind::stated_cause, .stated = true});
    } else if (match.format == nullptr || !read_description(line, *match.format)) {
      read_unknown_line(text, number);
    }
  }

  static bool reports_failure(const LineFormat& format, const LogLine& line) {
    return format.topic == Topic::failure || format.topic == Topic::nccl_failure ||
           format.topic == Topic::nccl_warning || format.topic == Topic::provisional_error ||
           (format.topic == Topic::failure_at_error && !is_below_error_level(line.prefix()));
  }

  void read_nccl_info_line(const LogLine& line, const FormatMatch& match) {
    keeper_.file().recognised = true;
    const LogLine info{line.text, *match.nccl_at, line.number};
    const Writer writer = writer_in(keeper_, info.prefix());
    if (HostFacts* const host = host_of(keeper_, writer)) {
      read_nccl_info(keeper_, info, *host, writer.tag->gpu);
      if (last_nccl_warning_ != nullptr && line.number <= last_nccl_warning_->last_line + most_lines_to_error_trace &&
          last_nccl_warning_->host == host->key && is_nccl_error_trace(info)) {
        last_nccl_warning_->is_failure = true;
      }
    }
    if (match.format->topic == Topic::failure && line.at > info.at && has(line.prefix(), "[rank")) {
      // Another process's error, glued on.
      const std::size_t start = line.text.rfind("[rank", line.at);
      read_failure({line.text.substr(start), line.at - start, line.number}, *match.format, {});
    }
  }

  /// A host that the line is about stands in place of the writer's.
  void place_writer(const LogLine& line, const Writer& writer, LogEvent& event) {
    const std::string_view prefix = line.prefix();
    const auto place_on = [&](std::string_view host) { event.host.append(event.host.empty() ? host : ""); };
    if (const HostFacts* const host = host_of(keeper_, writer)) {
      place_on(host->key);
      event.gpu = writer.tag->gpu;
      if (writer.tag->host.data() > prefix.data()) {
        keeper_.place_label(launcher_label(prefix), *host);
      }
    } else if (line.message().starts_with("exitcode")) {
      place_on(report_host_);
    } else {
      const std::string logger = logging_host(keeper_, line.text.substr(line.at - prefix.size(), prefix.size() + 2));
      place_on(logger);
      event.label = logger.empty() ? launcher_label(prefix) : "";
      event.rank = torch_rank(prefix);
      event.from_kernel = is_kernel_line(line.text);
    }
  }

  void read_failure(const LogLine& line, const LineFormat& format, LogEvent&& event) {
    event.kind = format.kind;
    event.meaning = format.details.meaning;
    event.number = format.details.status;
    const Writer writer = writer_in(keeper_, line.prefix());
    read_fields(keeper_, format, line, event);
    if (event.kind != EventKind::node_failure) {  // whose writer is not the lost node
      place_writer(line, writer, event);
    }
    // These words alone do not show that the file is a job's log.
    const bool is_general = event.kind == EventKind::traceback || event.kind == EventKind::unexplained_error;
    any_error_ = any_error_ || event.kind == EventKind::unexplained_error;
    bool& recognised = keeper_.file().recognised;
    recognised = recognised || event.from_nccl;
    if (KernelLines::reads(event.kind)) {
      recognised = true;
      kernel_.read_failure(line, std::move(event));
    } else if (read_job_failure(keeper_, line, event)) {
      recognised = recognised || !is_general;
      event.is_failure = (format.topic == Topic::nccl_warning || format.topic == Topic::provisional_error) &&
                         is_worded_as_failure(line.message());
      if (format.topic == Topic::nccl_warning && is_exiting() && has(line.prefix(), "proxy.cc")) {
        event.is_failure = false;  // NCCL's service threads miss the ranks that have left
        keeper_.add(std::move(event), line);
      } else if (format.details.continues) {
        open_.hold(std::move(event), line);
      } else if (format.topic == Topic::nccl_warning) {
        last_nccl_warning_ = keeper_.add(std::move(event), line);
      } else if (event.kind != EventKind::traceback || line.number > ignored_exception_until_) {
        keeper_.add(std::move(event), line);
      }
    } else if (event.kind == EventKind::timeout || event.kind == EventKind::job_error) {
      read_unknown_line(line.text, line.number);  // it has a setting's words, but may be an error too
    }
  }

  bool is_exiting() { return exit_line_ > std::max(keeper_.file().last_progress_line, keeper_.file().last_init_line); }

  void read_unknown_error(const LogLine& line, LogEvent event) {
    any_error_ = true;
    place_writer(line, writer_in(keeper_, line.prefix()), event);
    read_job_failure(keeper_, line, event);
    keeper_.add(std::move(event), line);
  }

  /// Programs without levels say the same words of what they can do without, so what follows decides.
  void read_complaint(const LogLine& line) {
    last_complaint_line_ = line.number;
    LogEvent event{.kind = EventKind::warning, .is_failure = true};
    place_writer(line, {}, event);
    read_job_failure(keeper_, line, event);
    keeper_.add(std::move(event), line);
  }

  void read_unknown_line(std::string_view text, std::uint64_t number) {
    LogFile& file = keeper_.file();
    file.recognised = file.recognised || is_kernel_line(text);
    const ErrorWords words = find_error_words(text);
    if (words.progress && !words.marked) {
      file.last_progress_line = number;
    }
    const auto first_word = words.marked ? words.marked : words.error ? words.error : words.failed;
    if (words.complaint && !words.marked) {
      read_complaint({text, *words.complaint, number});
      return;
    }
    if (!first_word) {
      return;
    }
    const LogLine line{text, *first_word, number};
    std::optional<std::size_t> at = words.marked;
    if (is_kernel_line(text) || has(line.prefix(), "mlx5_core ") || has(line.prefix(), "NVRM: ")) {
      at = kernel_.unexplained_error(line, words, logging_host(keeper_, text));
    } else if (const std::string_view program = syslog_program(line.prefix());
               (!program.empty() && !is_job_service(program)) ||
               (at && number <= std::exchange(ignored_exception_until_, 0))) {
      return;
    }
    if (at) {
      read_unknown_error({text, *at, number}, {.kind = EventKind::unexplained_error});
    }
  }

  /// False where the line may yet report an error of no known format.
  bool read_description(const LogLine& line, const LineFormat& format) {
    const std::string_view value = line.message().substr(format.phrase.size());
    LogFile& file = keeper_.file();
    switch (format.topic) {
      case Topic::failure_at_error:
        return true;
      case Topic::harmless:
        file.recognised = file.recognised || has(line.prefix(), "NCCL WARN") || is_kernel_line(line.text);
        return true;
      case Topic::ignored_exception:
        ignored_exception_until_ = line.number + longest_traceback_lines;
        return true;
      case Topic::continuation:
        return open_.continue_message(format, line, previous_line_);
      case Topic::stated_cause:
        read_cause_heading(line, value);
        return true;
      case Topic::progress:
        file.last_progress_line = line.number;
        file.recognised = true;
        return true;
      case Topic::benchmark_rank:
        place_rank(leading_number(after(line.prefix(), "Rank")), until(trim(after(value, " on ")), " "));
        break;
      case Topic::report_host: {
        const HostFacts* const host = keeper_.job_host(until(value, " "));
        report_host_ = host != nullptr ? host->key : "";
        break;
      }
      case Topic::report_rank:
        place_rank(leading_number(value), report_host_);
        break;
      case Topic::program_exit:
        exit_line_ = line.number;
        break;
      case Topic::job_log:
        break;
      default:
        read_machine_description(line, format.topic, value);
    }
    file.recognised = true;
    return false;
  }

  /// The exception's earlier lines may have been joined to "Last error:", or its cause.
  void read_cause_heading(const LogLine& line, std::string_view cause) {
    const std::string_view before = line.text.substr(0, line.at);
    const FormatMatch earlier = match_format(before);
    const bool is_joined = earlier.format != nullptr && reports_failure(*earlier.format, {before, earlier.at});
    if (is_joined) {
      read_failure({line.text, earlier.at, line.number}, *earlier.format, {});
    }
    if (trim(cause).empty()) {
      open_.await_cause({line.text, is_joined ? 0 : line.at, line.number});
    } else if (find_error_words(line.text).marked) {
      read_unknown_error(line, {.kind = EventKind::stated_cause, .stated = true});
    }
  }

  void read_machine_description(const LogLine& line, Topic topic, std::string_view value) {
    const std::string host = logging_host(keeper_, line.text);
    if (topic == Topic::adapter_message) {
      kernel_.read_adapter_message(line, host);
    } else if (topic == Topic::shutdown) {
      kernel_.note_shutdown(host);
    } else if (topic == Topic::kernel_version) {
      kernel_.note_boot(line, host);
      if (HostFacts* const known = keeper_.host(host)) {
        known->kernel = until(value.substr(0, 64), " ");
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
  OpenMessages open_;
  LogEvent* last_nccl_warning_ = nullptr;
  std::uint64_t ignored_exception_until_ = 0;  // a line
  std::uint64_t previous_line_ = 0;            // blank ones aside
  std::uint64_t last_complaint_line_ = 0;
  std::uint64_t exit_line_ = 0;  // where a rank last said that its program has ended
  bool any_error_ = false;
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
