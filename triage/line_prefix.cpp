#include "triage/line_prefix.hpp"

#include <algorithm>
#include <array>
#include <chrono>

#include "support/text.hpp"
#include "triage/line_text.hpp"

namespace fabric_probe::logs {
namespace {

/// Removes and returns the characters that the text ends with.
template <bool (*wanted)(char)>
std::string_view take_last(std::string_view& text) {
  std::size_t start = text.size();
  while (start > 0 && wanted(text[start - 1])) {
    --start;
  }
  const std::string_view taken = text.substr(start);
  text.remove_suffix(taken.size());
  return taken;
}

bool drop_last(std::string_view& text, char wanted) {
  const bool found = text.ends_with(wanted);
  text.remove_suffix(found ? 1 : 0);
  return found;
}

bool is_short_name_character(char letter) {
  return is_host_character(letter) && letter != '.';
}

bool names_a_host(std::string_view word) {
  return is_plain_name(word) && std::ranges::any_of(word, is_letter);
}

/// `before` ends in "host:pid:tid ".
std::optional<ProcessTag> tag_ending(std::string_view before) {
  if (!drop_last(before, ' ') || take_last<is_digit>(before).empty() || !drop_last(before, ':')) {
    return std::nullopt;
  }
  const std::string_view pid = take_last<is_digit>(before);
  if (pid.empty() || !drop_last(before, ':')) {
    return std::nullopt;
  }
  // NCCL cuts the name at its first dot, so whatever ends in a dot was glued on.
  std::string_view host = take_last<is_short_name_character>(before);
  if (before.ends_with("it/") && host.starts_with('s')) {
    host.remove_prefix(1);
  } else if (before.ends_with("s/") && host.starts_with("it")) {
    host.remove_prefix(2);
  }
  const bool is_clock = pid.size() == 2 && host.size() == 13 && host[4] == '-' && host[10] == 'T';
  // As names_a_host, but the characters are known to be a name's.
  if (is_clock || host.size() > longest_plain_name || std::ranges::none_of(host, is_letter) || host[0] == '-' ||
      host[0] == '_') {
    return std::nullopt;
  }
  return ProcessTag{host, static_cast<std::uint64_t>(leading_number(pid).value_or(0))};
}

/// `inside` follows an opening bracket. Loggers write "[file.py:57]" and "[file.py:57:function]" there too.
[[gnu::noinline]] std::optional<ProcessTag> bracketed_tag(std::string_view inside) {
  constexpr std::size_t open_mpi_pid_digits = 5;
  const std::string_view host = until(inside, ":] ");
  const std::string_view rest = until(inside.substr(host.size()), "]");
  if (!rest.starts_with(':') || host.size() + rest.size() == inside.size() || !names_a_host(host)) {
    return std::nullopt;
  }
  const std::string_view pid = until(rest.substr(1), " :");
  const std::string_view thread = until(after(rest.substr(1), ":"), ":");
  const auto source_endings = {".py", ".c", ".cc", ".cpp", ".cu", ".h", ".hpp", ".go", ".rs"};
  const bool is_tag =
      thread.empty() ? pid.size() >= open_mpi_pid_digits : thread.size() == 1 || std::ranges::all_of(thread, is_digit);
  if (!is_tag || pid.empty() || !std::ranges::all_of(pid, is_digit) ||
      wall_time(inside.substr(0, host.size() + rest.size())) ||
      std::ranges::any_of(source_endings, [&](const char* ending) { return host.ends_with(ending); })) {
    return std::nullopt;
  }
  return ProcessTag{host, static_cast<std::uint64_t>(leading_number(pid).value_or(0))};
}

/// The time of "6,2101,150000100,-;", in microseconds.
std::optional<std::uint64_t> kmsg_time(std::string_view line) {
  constexpr std::size_t longest_header = 80;
  if (line.empty() || !is_digit(line[0]) || !has(line.substr(0, 4), ",") || !has(line.substr(0, longest_header), ";")) {
    return std::nullopt;
  }
  const std::vector<std::string_view> fields = split(until(line, ";"), ',');
  const bool valid = fields.size() >= 3 && parse_unsigned(fields[0]) && parse_unsigned(fields[1]) &&
                     (fields.size() == 3 || fields[3].size() == 1);
  return valid ? parse_unsigned(fields[2]) : std::nullopt;
}

/// Of the first "12:34:56".
std::size_t clock_position(std::string_view text) {
  for (std::size_t colon = text.find(':', 2); colon != std::string_view::npos && colon + 5 < text.size();
       colon = text.find(':', colon + 1)) {
    const std::string_view clock = text.substr(colon - 2, 8);
    if (clock[5] == ':' && std::ranges::count_if(clock, is_digit) == 6 && colon > 2 &&
        std::string_view(" T_").find(text[colon - 3]) != std::string_view::npos) {
      return colon - 2;
    }
  }
  return std::string_view::npos;
}

/// `date` ends in "2026-06-26", "Jun 26" or "E626".
std::optional<std::chrono::month_day> date_ending(std::string_view date) {
  constexpr std::string_view months = "JanFebMarAprMayJunJulAugSepOctNovDec";
  const std::string_view digits = take_last<is_digit>(date);
  int day = leading_number(digits).value_or(0);
  int month = 0;
  if (digits.size() > 2) {
    month = day / 100 % 100;
    day %= 100;
  } else if (drop_last(date, '-') || drop_last(date, '/')) {
    month = leading_number(take_last<is_digit>(date)).value_or(0) % 100;
  } else if (const std::string_view word = last_word(date); word.size() >= 3) {
    const std::size_t at = months.find(word.substr(word.size() - 3));
    month = at != std::string_view::npos && at % 3 == 0 ? static_cast<int>(at / 3 + 1) : 0;
  }
  const std::chrono::month_day found{std::chrono::month(month), std::chrono::day(day)};
  return found.ok() ? std::optional(found) : std::nullopt;
}

/// Ray puts the level between the time and the process and thread: "[2026-06-26 06:14:00,123 E 57 59]".
bool ends_ray_header(std::string_view before, std::string_view rest) {
  const std::string_view ids = until(rest, "]");
  return before.size() > 5 && before[before.size() - 5] == ',' && ids.size() < rest.size() &&
         std::ranges::count(ids, ' ') == 2 && ids.find_first_not_of(" 0123456789") == std::string_view::npos;
}

struct SyslogHeader {
  std::string_view host;
  std::string_view program;
};

/// "n1 kernel:" or "n1 name[pid]:", where a time stands before that.
SyslogHeader syslog_header(std::string_view prefix) {
  for (std::size_t colon = prefix.find(": "); colon != std::string_view::npos; colon = prefix.find(": ", colon + 1)) {
    std::string_view before = prefix.substr(0, colon);
    const bool has_pid = drop_last(before, ']') && !take_last<is_digit>(before).empty() && drop_last(before, '[');
    const std::string_view program = take_last<is_host_character>(before);
    if (!(has_pid || program == "kernel" || program.starts_with("systemd")) || program.empty() ||
        !drop_last(before, ' ')) {
      continue;
    }
    const std::string_view host = take_last<is_host_character>(before);
    if (before.ends_with(' ') && names_a_host(host) && (wall_time(before) || uptime(before))) {
      return {host, program};
    }
  }
  return {};
}

}  // namespace

[[gnu::flatten]] std::optional<ProcessTag> process_tag(std::string_view prefix) {
  for (std::size_t bracket = last_position_of(prefix, '['); bracket != std::string_view::npos;
       bracket = last_position_of(prefix, '[')) {
    const std::string_view inside = prefix.substr(bracket + 1);
    prefix = prefix.substr(0, bracket);
    if (auto tag = tag_ending(prefix)) {
      tag->gpu = leading_number(inside);
      return tag;
    }
    if (const std::string_view host = until(inside, ":]"); inside.substr(host.size()).starts_with(":pid=")) {
      return names_a_host(host) ? std::optional(ProcessTag{host}) : std::nullopt;
    }
    if (const auto tag = bracketed_tag(inside)) {
      return tag;
    }
  }
  return std::nullopt;
}

[[gnu::noinline]] std::string_view logger_host(std::string_view prefix) {
  if (const std::string_view host = syslog_header(prefix).host; !host.empty()) {
    return host;
  }
  if (const std::string_view host = until(after(prefix, "slurmstepd-"), ":"); names_a_host(host)) {
    return host;
  }
  const std::string_view first = until(prefix, ": ");
  const std::string_view rest = prefix.substr(first.size());
  const bool relayed = rest.starts_with(": [") && first != "kernel" && std::ranges::any_of(first, is_digit);
  return relayed && names_a_host(first) ? first : std::string_view();
}

[[gnu::flatten]] std::string_view launcher_label(std::string_view prefix) {
  if (const std::size_t stream = position_of(prefix, "<std");
      stream != std::string_view::npos && prefix.substr(0, stream).ends_with(']')) {
    std::string_view before = prefix.substr(0, stream - 1);
    return take_last<is_digit>(before);
  }
  prefix.remove_prefix(std::min(prefix.find_first_not_of(' '), prefix.size()));
  const std::string_view first = until(prefix, ": ");
  return prefix.substr(first.size()).starts_with(": ") && is_plain_name(first) ? first : std::string_view();
}

std::optional<int> torch_rank(std::string_view prefix) {
  const auto global = leading_number(after(prefix, "[rank"));
  return global ? global : leading_number(after(prefix, "Rank "));
}

[[gnu::noinline]] std::optional<LogTime> wall_time(std::string_view prefix) {
  const std::size_t at = clock_position(prefix);
  const auto date = at == std::string_view::npos ? std::nullopt : date_ending(prefix.substr(0, at - 1));
  if (!date) {
    return std::nullopt;
  }
  using namespace std::chrono;
  constexpr year leap_year(2024);
  const auto field = [&](std::size_t offset) { return leading_number(prefix.substr(at + offset, 2)).value_or(0); };
  return sys_days(leap_year / *date) - sys_days(leap_year / January / 1) + hours(field(0)) + minutes(field(3)) +
         seconds(field(6));
}

std::optional<Seconds> uptime(std::string_view prefix) {
  if (const auto microseconds = kmsg_time(prefix)) {
    return Seconds(static_cast<double>(*microseconds) / 1e6);
  }
  const std::string_view inside = until(after(prefix, "["), "]");
  const std::string_view fraction = after(inside, ".");
  const auto whole = leading_number(inside);
  if (!whole || fraction.empty() || !std::ranges::all_of(fraction, is_digit) || has(inside, ":")) {
    return std::nullopt;
  }
  return Seconds(*whole);
}

[[gnu::flatten]] bool is_kernel_line(std::string_view line) {
  constexpr std::size_t longest_header = 160;
  constexpr std::string_view readable_stamp = "[Fri Aug 30 11:11:22 2024]";
  constexpr std::string_view iso_stamp = "2024-08-30T11:11:22,123456+00:00";
  line = line.substr(0, longest_header);
  if (line.starts_with("kern  :") || has(line, " kernel: ") || kmsg_time(line)) {
    return true;
  }
  if (const std::string_view word = until(line, " "); word.size() == iso_stamp.size() && has(word, ",")) {
    return wall_time(word).has_value();
  }
  // After the priority of `dmesg -r`, or the host's name from pdsh.
  const std::size_t bracket = line.find('[');
  if (bracket == std::string_view::npos) {
    return false;
  }
  const std::string_view lead = line.substr(0, bracket);
  const std::string_view stamp = line.substr(bracket, until(line.substr(bracket, 32), "]").size() + 1);
  const bool is_stamp = stamp.size() == readable_stamp.size() && is_letter(stamp[1])
                            ? wall_time(stamp).has_value()
                            : after(stamp, ".").size() == 7 && uptime(stamp);
  return is_stamp && (lead.empty() || lead.starts_with('<') || logger_host(line) == until(lead, ":"));
}

[[gnu::flatten]] bool has_critical_priority(std::string_view line) {
  return line.starts_with("kern  :") ? line.substr(7).starts_with("crit") || line.substr(7).starts_with("alert") ||
                                           line.substr(7).starts_with("emerg")
                                     : line.size() > 1 && line[0] <= '2' && line[1] == ',' && kmsg_time(line);
}

std::string_view syslog_program(std::string_view prefix) {
  return syslog_header(prefix).program;
}

std::optional<std::size_t> glog_message_at(std::string_view line, char level) {
  constexpr std::size_t longest_lead = 96;
  const std::string_view lead = line.substr(0, longest_lead);
  for (std::size_t at = lead.find(level); at != std::string_view::npos; at = lead.find(level, at + 1)) {
    const std::string_view before = line.substr(0, at);
    const std::string_view rest = line.substr(at + 1, 2 * longest_lead);
    if ((at > 0 && is_host_character(before.back())) || rest.empty() || (rest[0] != ' ' && !is_digit(rest[0]))) {
      continue;
    }
    const std::string_view date = until(rest, " ");
    const std::string_view next = until(after(rest, " "), " ");
    const bool is_header =
        date.empty() ? (has(next, ":") && next.ends_with(']')) || ends_ray_header(before, rest)
                     : date.size() >= 3 && std::ranges::all_of(date, is_digit) && std::ranges::count(next, ':') == 2;
    if (is_header) {
      return at + 1 + (rest.find(']') + 1);
    }
  }
  return std::nullopt;
}

}  // namespace fabric_probe::logs
