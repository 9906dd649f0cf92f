#include <fmt/format.h>

#include <algorithm>

#include "record/pairs_csv.hpp"
#include "record/stored/pairs_logs.hpp"
#include "record/stored/pairs_table.hpp"
#include "support/colour_codes.hpp"
#include "support/input.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t pairs_file_limit_bytes = 64 * mebibyte;
constexpr std::uintmax_t pairs_folder_limit_bytes = 2048 * mebibyte;
constexpr std::size_t pairs_folder_limit_entries = 200'000;

stored::PairLog parse_pair_log(std::string name, std::string plain_text) {
  // Text pasted from a web page or a mail is padded with no-break spaces.
  for (std::size_t at = 0; (at = plain_text.find("\xC2\xA0", at)) != std::string::npos;) {
    plain_text[at] = ' ';
    plain_text[at + 1] = '\0';
  }
  std::erase(plain_text, '\0');
  return {std::move(name), stored::parse_nccl_tests_log(plain_text), stored::parse_perftest_log(plain_text)};
}

/// The files at any depth, hidden ones aside, by their names within the folder.
std::vector<std::string> pair_log_names(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::size_t entries = 0;
  std::uintmax_t bytes = 0;
  try {
    for (std::filesystem::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
      if (entry->path().filename().string().starts_with('.')) {
        entry.disable_recursion_pending();
      } else if (entry->is_regular_file()) {
        names.push_back(entry->path().lexically_relative(folder).string());
        bytes += entry->file_size();
      }
      if (++entries > pairs_folder_limit_entries || bytes > pairs_folder_limit_bytes) {
        throw InputError(folder.string(), fmt::format("holds more than the limit of {} files or {} MiB",
                                                      pairs_folder_limit_entries, pairs_folder_limit_bytes / mebibyte));
      }
    }
  } catch (const std::filesystem::filesystem_error& error) {
    throw InputError((error.path1().empty() ? folder : error.path1()).string(),
                     "cannot be read: " + error.code().message());
  }
  std::ranges::sort(names, natural_less);
  return names;
}

}  // namespace

PairResults read_pair_results(const std::filesystem::path& path) {
  if (std::error_code unreadable; !std::filesystem::is_directory(path, unreadable)) {
    return parse_pair_results(read_text(path, pairs_file_limit_bytes), path.string());
  }
  std::vector<stored::PairLog> logs;
  for (const std::string& name : pair_log_names(path)) {
    logs.push_back(parse_pair_log(name, without_colours(read_text(path / name, pairs_file_limit_bytes))));
  }
  return stored::gather_pair_logs(logs, path.string());
}

PairResults parse_pair_results(std::string_view text, std::string_view file_name) {
  const std::string plain = without_colours(text);
  const std::vector logs{parse_pair_log(std::filesystem::path(file_name).filename().string(), plain)};
  const auto header = stored::find_pairs_header(plain, file_name);
  // A sentence in a log can pass for a header whose columns are set apart by blanks.
  if (logs.front().is_recognised() && (!header || header->separator == ' ')) {
    return stored::gather_pair_logs(logs, file_name);
  }
  if (!header) {
    stored::refuse_headerless_pairs(plain, file_name);
  }
  return stored::parse_pairs_table(plain, *header, file_name);
}

RunRecord read_pairs_csv(const std::filesystem::path& file) {
  return std::move(read_pair_results(file).tests.front().record);
}

RunRecord parse_pairs_csv(std::string_view text, std::string_view file_name) {
  return std::move(parse_pair_results(text, file_name).tests.front().record);
}

}  // namespace fabric_probe
