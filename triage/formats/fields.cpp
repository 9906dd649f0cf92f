#include "triage/formats/fields.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <system_error>

#include "record/pci.hpp"
#include "support/text.hpp"
#include "triage/line_text.hpp"

namespace fabric_probe::logs {
namespace {

constexpr std::size_t longest_reason = 80;
constexpr std::size_t most_ranks_of_an_event = 1024;

struct CompletionStatus {
  int number = 0;
  int mlx5_syndrome = 0;
  std::string_view text;
};

constexpr auto completion_statuses = std::to_array<CompletionStatus>({
    {1, 0x01, "local length error"},
    {2, 0x02, "local QP operation error"},
    {status_local_protection, 0x04, "local protection error"},
    {status_flushed, 0x05, "Work Request Flushed Error"},
    {6, 0x06, "memory management operation error"},
    {7, 0x10, "bad response error"},
    {8, 0x11, "local access error"},
    {9, 0x12, "remote invalid request error"},
    {10, 0x13, "remote access error"},
    {11, 0x14, "remote operation error"},
    {status_retries_exceeded, 0x15, "transport retry counter exceeded"},
    {13, 0x16, "RNR retry counter exceeded"},
    {16, 0x22, "aborted error"},
});

/// Decimal, or hexadecimal after "0x", a few characters on: " err 129", "_err=129", " 0x81". 0 where there is none.
int number_nearby(std::string_view text) {
  constexpr std::size_t most_skipped = 8;
  const std::string_view start = text.substr(0, most_skipped);
  text.remove_prefix(static_cast<std::size_t>(std::ranges::find_if(start, is_digit) - start.begin()));
  if (!text.starts_with("0x")) {
    return leading_number(text).value_or(0);
  }
  int number = 0;
  std::from_chars(text.data() + 2, text.data() + text.size(), number, 16);
  return number;
}

int status_named(std::string_view text) {
  if (const auto number = leading_number(text.starts_with("IBV_") ? after(text, "(") : text)) {
    return *number;
  }
  const std::string words = to_lower(text.substr(0, longest_reason));
  const auto* const known = std::ranges::find_if(
      completion_statuses, [&](const CompletionStatus& status) { return words.starts_with(to_lower(status.text)); });
  return known != completion_statuses.end() ? known->number : 0;
}

int status_of_syndrome(int syndrome) {
  const auto* const known = std::ranges::find(completion_statuses, syndrome, &CompletionStatus::mlx5_syndrome);
  return known != completion_statuses.end() ? known->number : 0;
}

/// From "error Invalid argument errno 22", "110 Connection timed out, on dev" or "Bad address [14]".
std::string_view reason_named(std::string_view text) {
  text = until(text, ",[:");
  text = text.starts_with("error ") || leading_number(text) ? after(text, " ") : text;
  return trim(text.substr(0, std::min(text.find(" errno"), longest_reason)));
}

/// An ordinary word stands there in versions that name no adapter.
std::string_view adapter_named(std::string_view text) {
  std::string_view word = until(text, " ,/)");
  word.remove_suffix(word.ends_with(':') ? 1 : 0);
  return std::ranges::any_of(word, is_digit) ? rdma_port_name(word) : std::string_view();
}

bool read_ranks(std::string_view text, std::vector<int>& ranks) {
  const std::size_t known = ranks.size();
  for (auto rank = leading_number(text); rank && ranks.size() < most_ranks_of_an_event; rank = leading_number(text)) {
    ranks.push_back(*rank);
    text.remove_prefix(std::min(text.find_first_not_of(" 0123456789"), text.size()));
    text = text.starts_with(',') ? text.substr(1) : std::string_view();
  }
  return ranks.size() > known;
}

bool keep_text(std::string& kept, std::string_view value) {
  if (!value.empty()) {
    kept.clear();
    kept.append(value);  // cheaper than assigning, which allows for overlap
  }
  return !value.empty();
}

/// NCCL prints "remoteGids" with nothing between it and the first GID.
bool read_gid(std::string_view text, std::string& kept) {
  text.remove_prefix(text.starts_with('s') || text.starts_with('=') ? 1 : 0);
  text.remove_prefix(text.starts_with(' ') ? 1 : 0);
  if (keep_text(kept, leading_ipv4_address(text))) {
    return true;
  }
  const std::string_view gid = until(text, " ,])");
  return is_address(gid) && keep_text(kept, address_key(gid));
}

/// False where the text starts with no such value.
bool read_field(FactKeeper& keeper, Field field, std::string_view text, LogEvent& event) {
  switch (field) {
    case Field::host: {
      const HostFacts* const host = keeper.job_host(until(text, " :,"));
      return host != nullptr && keep_text(event.host, host->key);
    }
    case Field::adapter:
      return event.device_is_adapter = keep_text(event.device, adapter_named(text));
    case Field::pci:
      return keep_text(event.device, pci_named(until(text, " )")));
    case Field::peer:
      return keep_text(event.peer, leading_ipv4_address(text)) || keep_text(event.peer, peer_named(text));
    case Field::peer_adapter:
      return keep_text(event.peer_device, adapter_named(text));
    case Field::peer_lid:
      return leading_number(text).value_or(0) > 0 && keep_text(event.peer, lid_key(*leading_number(text)));
    case Field::local_gid:
      return read_gid(text, event.local_gid);
    case Field::remote_gid:
      return read_gid(text, event.remote_gid);
    case Field::status:
      return (event.number = status_named(text)) != 0;
    case Field::syndrome:
      return (event.number = status_of_syndrome(number_nearby(text))) != 0;
    case Field::vendor_error:
      return (event.vendor_error = number_nearby(text)) != 0;
    case Field::reason:
      return keep_text(event.detail, reason_named(text));
    case Field::error_number:
      return leading_number(text) && keep_text(event.detail, std::generic_category().message(*leading_number(text)));
    case Field::number:
      return (event.number = leading_number(text).value_or(0)) != 0;
    case Field::ranks:
      return read_ranks(text, event.ranks);
    case Field::none:
      break;
  }
  return false;
}

std::string_view after_last(std::string_view text, std::string_view marker) {
  const std::size_t at = text.rfind(marker);
  return at == std::string_view::npos ? std::string_view() : text.substr(at + marker.size());
}

}  // namespace

void read_fields(FactKeeper& keeper, const LineFormat& format, const LogLine& line, LogEvent& event) {
  std::string_view rest = line.message();
  unsigned fields_read = 0;
  for (const FieldPlace& place : format.details.fields) {
    const unsigned bit = 1U << static_cast<unsigned>(place.field);
    if (place.marker.empty()) {
      break;
    }
    if ((fields_read & bit) != 0) {
      continue;
    }
    const std::string_view value =
        place.before_phrase ? after_last(line.prefix(), place.marker) : after(rest, place.marker);
    if (!value.empty()) {
      rest = place.before_phrase ? rest : value;
      fields_read |= read_field(keeper, place.field, value, event) ? bit : 0;
    }
  }
  // On RoCE, the LID's place holds a UDP port.
  if (!event.remote_gid.empty() && is_lid(event.peer)) {
    event.peer.clear();
  }
}

std::string_view rdma_port_name(std::string_view word) {
  constexpr std::size_t longest_port_name = 32;
  const std::string_view device = until(word, ":");
  const std::string_view port = word.substr(std::min(word.size(), device.size() + 1));
  const bool valid = is_plain_name(device) && is_letter(device[0]) && std::ranges::all_of(port, is_digit);
  return valid && word.size() <= longest_port_name ? word : std::string_view();
}

std::string peer_named(std::string_view text) {
  text = until(text, " <,)@");
  if (text.starts_with('[')) {
    text = until(text.substr(1), "]");
  } else if (std::ranges::count(text, ':') == 1) {
    text = until(text, ":");
  }
  return is_address(text) || is_plain_name(text) ? address_key(text) : std::string();
}

std::string pci_named(std::string_view word) {
  word = word.substr(0, word.find_last_not_of(":,") + 1);
  if (std::ranges::count(word, ':') != 2) {
    return {};
  }
  // Drivers leave out the function where they mean the whole card.
  const auto address = parse_pci_address(std::string(word) + (has(word, ".") ? "" : ".0"));
  return address ? to_text(*address) : std::string();
}

std::string_view completion_status_text(std::int64_t status) {
  const auto* const known = std::ranges::find(completion_statuses, status, &CompletionStatus::number);
  return known != completion_statuses.end() ? known->text : std::string_view();
}

}  // namespace fabric_probe::logs
