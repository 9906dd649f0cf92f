#include "triage/line_prefix.hpp"

#include <algorithm>
#include <array>
#include <chrono>

#include "triage/line_text.hpp"

namespace fabric_probe::logs {
namespace {

/// Removes and returns the characters that the text ends with.
std::string_view take_last(std::string_view& text, bool (*wanted)(char)) {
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

bool names_a_host(std::string_view word) {
  return is_plain_name(word) && std::ranges::any_of(word, is_letter);
}

/// `before` ends in "host:pid:tid ".
std::optional<NcclTag> tag_ending(std::string_view before) {
  if (!drop_last(before, ' ') || take_last(before, is_digit).empty() || !drop_last(before, ':')) {
    return std::nullopt;
  }
  const std::string_view pid = take_last(before, is_digit);
  if (pid.empty() || !drop_last(before, ':')) {
    return std::nullopt;
  }
  std::string_view host = take_last(before, is_host_character);
  host.remove_prefix(host.rfind('.') + 1);  // NCCL cuts the name at its first dot, so that much was glued on
  if (before.ends_with("it/") && host.starts_with('s')) {
    host.remove_prefix(1);
  } else if (before.ends_with("s/") && host.starts_with("it")) {
    host.remove_prefix(2);
  }
  const bool is_clock = pid.size() == 2 && host.size() == 13 && host[4] == '-' && host[10] == 'T';
  if (is_clock || !names_a_host(host)) {
    return std::nullopt;
  }
  return NcclTag{host, static_cast<std::uint64_t>(leading_number(pid).value_or(0))};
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
  const std::string_view digits = take_last(date, is_digit);
  int day = leading_number(digits).value_or(0);
  int month = 0;
  if (digits.size() > 2) {
    month = day / 100 % 100;
    day %= 100;
  } else if (drop_last(date, '-') || drop_last(date, '/')) {
    month = leading_number(take_last(date, is_digit)).value_or(0) % 100;
  } else if (const std::string_view word = last_word(date); word.size() >= 3) {
    const std::size_t at = months.find(word.substr(word.size() - 3));
    month = at != std::string_view::npos && at % 3 == 0 ? static_cast<int>(at / 3 + 1) : 0;
  }
  const std::chrono::month_day found{std::chrono::month(month), std::chrono::day(day)};
  return found.ok() ? std::optional(found) : std::nullopt;
}

/// The word before "kernel:" or "name[pid]:", where a time stands before that.
std::string_view syslog_host(std::string_view prefix) {
  for (std::size_t colon = prefix.find(": "); colon != std::string_view::npos; colon = prefix.find(": ", colon + 1)) {
    std::string_view before = prefix.substr(0, colon);
    const bool has_pid = drop_last(before, ']') && !take_last(before, is_digit).empty() && drop_last(before, '[');
    const std::string_view program = take_last(before, is_host_character);
    if (!(has_pid || program == "kernel" || program.starts_with("systemd")) || program.empty() ||
        !drop_last(before, ' ')) {
      continue;
    }
    const std::string_view host = take_last(before, is_host_character);
    if (before.ends_with(' ') && names_a_host(host) && (wall_time(before) || uptime(before))) {
      return host;
    }
  }
  return {};
}

}  // namespace

std::optional<NcclTag> nccl_tag(std::string_view prefix) {
  for (std::size_t bracket = prefix.rfind('['); bracket != std::string_view::npos; bracket = prefix.rfind('[')) {
    const std::string_view inside = prefix.substr(bracket + 1);
    prefix = prefix.substr(0, bracket);
    if (auto tag = tag_ending(prefix)) {
      tag->gpu = leading_number(inside);
      return tag;
    }
    if (const std::string_view host = until(inside, ":]"); inside.substr(host.size()).starts_with(":pid=")) {
      return names_a_host(host) ? std::optional(NcclTag{host}) : std::nullopt;
    }
  }
  return std::nullopt;
}

std::string_view logger_host(std::string_view prefix) {
  if (const std::string_view host = syslog_host(prefix); !host.empty()) {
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

std::string_view launcher_label(std::string_view prefix) {
  for (const std::string_view stream : {"]<stdout>", "]<stderr>"}) {
    if (const std::size_t end = prefix.find(stream); end != std::string_view::npos) {
      std::string_view before = prefix.substr(0, end);
      return take_last(before, is_digit);
    }
  }
  prefix.remove_prefix(std::min(prefix.find_first_not_of(' '), prefix.size()));
  const std::string_view first = until(prefix, ": ");
  return is_plain_name(first) && prefix.substr(first.size()).starts_with(": ") ? first : std::string_view();
}

std::optional<int> torch_rank(std::string_view prefix) {
  const auto global = leading_number(after(prefix, "[rank"));
  return global ? global : leading_number(after(prefix, "Rank "));
}

std::optional<LogTime> wall_time(std::string_view prefix) {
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
  const std::string_view inside = until(after(prefix, "["), "]");
  const std::string_view fraction = after(inside, ".");
  const auto whole = leading_number(inside);
  if (!whole || fraction.empty() || !std::ranges::all_of(fraction, is_digit) || has(inside, ":")) {
    return std::nullopt;
  }
  return Seconds(*whole);
}

}  // namespace fabric_probe::logs
