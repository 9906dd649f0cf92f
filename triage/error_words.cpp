#include "triage/error_words.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>

#include "support/text.hpp"
#include "triage/line_prefix.hpp"
#include "triage/line_text.hpp"
#include "triage/phrase_index.hpp"

namespace fabric_probe::logs {
namespace {

constexpr std::size_t shortest_error_word = 5;
constexpr int word_hash_bits = 12;
constexpr std::size_t longest_word_context = 400;

enum class WordUse {
  level,
  level_field,
  level_tag,
  opening,
  exception,
  error,
  fatal,
  verdict,
  death,
  failed,
  inability,
  progress
};

struct KnownWord {
  std::string_view text;
  WordUse use = WordUse::level;
};

constexpr auto known_words = std::to_array<KnownWord>({
    {"ERROR", WordUse::level},
    {"FATAL", WordUse::level},
    {"CRITICAL", WordUse::level},
    {"Error", WordUse::exception},
    {"Exception", WordUse::exception},
    {"error", WordUse::error},
    {"Fatal", WordUse::fatal},
    {"fatal", WordUse::fatal},
    {"FAILED", WordUse::verdict},
    {"Killed", WordUse::death},
    {"Aborted", WordUse::death},
    {"failed", WordUse::failed},
    {"Failed", WordUse::failed},
    {"timeout", WordUse::failed},
    {"loss=", WordUse::progress},
    {"loss:", WordUse::progress},
    {"loss ", WordUse::progress},
    {"loss'", WordUse::progress},
    {"Loss:", WordUse::progress},
    {"it/s]", WordUse::progress},
    {"s/it]", WordUse::progress},
    {"iteration ", WordUse::progress},
    {"timed out", WordUse::failed},
    {"Unable to ", WordUse::inability},
    {"unable to ", WordUse::inability},
    {"Couldn't ", WordUse::inability},
    {"Could not ", WordUse::inability},
    {"Cannot ", WordUse::inability},
    {": command not found", WordUse::inability},
    {"critical", WordUse::level_field},
    {"[ERR]", WordUse::level_tag},
    {"panic: ", WordUse::opening},
    {"Illegal instruction", WordUse::death},
    {"Floating point exception", WordUse::death},
    {"Failed to ", WordUse::inability},
});

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return has(text, part); });
}

bool is_in_identifier(char letter) {
  return is_letter(letter) || letter == '_' || letter == '-';
}

/// After "error:", a number or a constant is a metric or a setting.
bool starts_with_message(std::string_view text) {
  text = trim(text);
  const std::string word = to_lower(until(text, " ,"));
  const bool is_count = leading_number(word).value_or(0) > 0 && !has(word, ".") && std::ranges::any_of(text, is_letter);
  return !word.empty() && (is_count || !parse_number(word)) && word != "none" && word != "false" && word != "null" &&
         word != "nan" && !word.ends_with('%');
}

/// "Error executing job" and "Error in rule", but not "Error rate".
bool starts_with_circumstance(std::string_view text) {
  const std::string_view word = until(text, " ");
  const auto openings = {"in", "while", "when", "at", "from", "during", "on", "occurred"};
  return (word.ends_with("ing") && word[0] >= 'a') || std::ranges::count(openings, word) > 0;
}

/// A program's whole message, behind a launcher's label at most; or "NAME was unable to", as MPI's launchers say.
bool opens_complaint(std::string_view before, std::string_view word) {
  if (word.starts_with(':')) {
    return true;  // the shell's, after its own name and the command's
  }
  if (word.starts_with('u')) {
    if (!before.ends_with(" was ")) {
      return false;
    }
    before.remove_suffix(std::string_view(" was ").size());
    before = before.substr(0, before.find_last_of(" :") + 1);
  }
  before = trim(before);
  const std::string_view label = before.substr(0, before.size() - (before.ends_with(':') ? 1 : 0));
  return std::ranges::all_of(label, is_digit) ||
         (before.starts_with('[') && !has(before, " ") && (before.ends_with(">:") || before.starts_with("[rank")));
}

/// As structured loggers write it. A setting's name is longer, such as "log_level".
bool ends_in_level_key(std::string_view before) {
  if (before.ends_with(" level=")) {
    return true;
  }
  if (!before.ends_with("\":\"") && !before.ends_with("\": \"")) {
    return false;
  }
  before = before.substr(0, before.rfind(':'));
  return before.ends_with("\"level\"") || before.ends_with("\"levelname\"") || before.ends_with("\"severity\"");
}

bool marks_an_error(WordUse use, std::string_view before, std::string_view rest) {
  const bool starts_word = before.empty() || !is_in_identifier(before.back());
  const bool stands_alone = starts_word && (rest.empty() || !is_in_identifier(rest.front()));
  const bool is_level_field = ends_in_level_key(before) || (before.ends_with('[') && rest.starts_with(']'));
  const bool introduces_message = rest.starts_with(": ") && starts_with_message(rest.substr(1));
  switch (use) {
    case WordUse::level:  // as a setting's value, it is last in its line or follows "=" or a quote
      return is_level_field || (stands_alone && std::ranges::any_of(rest, is_letter) && !before.ends_with('=') &&
                                !before.ends_with('\'') && !before.ends_with('"'));
    case WordUse::level_field:
      return is_level_field;
    case WordUse::level_tag:
      return true;
    case WordUse::opening:
      return before.empty() || before.ends_with(": ");
    case WordUse::exception:
      return introduces_message || (!starts_word && (rest.empty() || trim(rest) == ":")) ||
             (starts_word && rest.starts_with(' ') && starts_with_circumstance(rest.substr(1)));
    case WordUse::error:
      return is_level_field || (starts_word && introduces_message);
    case WordUse::fatal:
      return is_level_field ||
             (starts_word && (introduces_message || rest.starts_with(" error") || rest.starts_with(" Python")));
    case WordUse::verdict:
      return stands_alone && rest.empty();
    case WordUse::death:  // all that a shell says of a process that a signal ended
      return rest.empty() && (before.empty() || before.ends_with(": "));
    default:
      return false;
  }
}

}  // namespace

ErrorWords find_error_words(std::string_view line) {
  static const auto index = [] {
    PhraseIndex<shortest_error_word, word_hash_bits> words;
    for (const KnownWord& word : known_words) {
      words.add(word.text);
    }
    return words;
  }();
  ErrorWords found;
  for (const char level : {'E', 'F', 'C'}) {
    if (const auto at = glog_message_at(line, level)) {
      found.marked = at;
      return found;
    }
  }
  if (has_critical_priority(line)) {
    found.marked = line.find_first_of("; ") + 1;
    return found;
  }
  index.scan(line, [&](std::size_t number, std::size_t at) {
    const KnownWord& word = known_words[number];
    if (word.use == WordUse::progress) {
      found.progress = true;
      return true;
    }
    const std::size_t start = at - std::min(at, longest_word_context);
    const std::string_view before = line.substr(start, at - start);
    const std::string_view rest = line.substr(at + word.text.size(), longest_word_context);
    if (word.use == WordUse::inability) {
      found.complaint = opens_complaint(before, word.text) ? std::optional(at) : found.complaint;
    } else if (word.use == WordUse::failed) {
      found.failed = found.failed.value_or(at);
    } else {
      const bool stands_alone = !before.ends_with('_') && !before.ends_with('-') && !rest.starts_with('_');
      found.error = stands_alone && word.use != WordUse::death && word.use != WordUse::level_field
                        ? found.error.value_or(at)
                        : found.error;
      if (marks_an_error(word.use, before, rest) && !is_below_error_level(before)) {
        found.marked = at - static_cast<std::size_t>(std::find_if_not(before.rbegin(), before.rend(), is_letter) -
                                                     before.rbegin());
      }
    }
    return !found.marked;
  });
  return found;
}

bool is_below_error_level(std::string_view prefix) {
  if (glog_message_at(prefix, 'E') || glog_message_at(prefix, 'F')) {
    return false;
  }
  if (glog_message_at(prefix, 'I') || glog_message_at(prefix, 'W')) {
    return true;
  }
  return !has(prefix, "NCCL WARN") &&
         has_any(prefix, {"WARN", "Warning", "warning", "INFO", "DEBUG", "DIAG", "<warn>", "<info>", "[info]"});
}

bool is_worded_as_failure(std::string_view message) {
  return has_any(to_lower(message),
                 {"fail", "error", "unable", "cannot", "can't", "could not", "couldn't", "stuck", "invalid", "mismatch",
                  "timed out", "duplicate", "truncated", "unexpected", "exceeded", "no transport", "deadlock"});
}

bool is_worded_as_handled(std::string_view line) {
  return has_any(to_lower(line),
                 {"warning", "with exception", ", trying ", ". trying ", "retry", "recover", "skipping"});
}

bool mentions_network(std::string_view text) {
  return has_any(to_lower(text),
                 {"net/",     "net :",      "net_ib", "network",   "socket",    "ibv_",  "verbs",   "rdma",
                  "mlx5",     "infiniband", "ucx",    "ucp_",      "libfabric", "ofi ",  "connect", "unreachable",
                  "transfer", "ibgda",      "ibrc",   "timed out", "timeout",   "clique"});
}

}  // namespace fabric_probe::logs
