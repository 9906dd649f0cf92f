#include "reports/redaction.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "record/addressing.hpp"
#include "record/part_lookup.hpp"
#include "record/slurm_block.hpp"
#include "record/switch_identity.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::string_view hex_characters = "0123456789abcdefABCDEF";
constexpr std::string_view decimal_characters = "0123456789";
constexpr std::size_t longest_ipv6_text = 45;
constexpr std::size_t longest_domain = 253;
constexpr std::size_t mac_digits = 12;
constexpr std::size_t guid_digits = 16;
constexpr std::uint64_t first_guid_alias = 0xffffff0000000000;  // a group address, which no port can have

bool is_name_character(char letter) {
  return (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

bool word_ends_at(std::string_view text, std::size_t index) {
  return index >= text.size() || !is_name_character(text[index]);
}

std::size_t leading_run(std::string_view text, std::string_view allowed) {
  return std::min(text.find_first_not_of(allowed), text.size());
}

std::size_t alias_number(std::map<std::string, std::size_t, std::less<>>& known, std::string key) {
  return known.try_emplace(std::move(key), known.size() + 1).first->second;
}

/// A JSON or C escape, or a colour code, whose last letter would otherwise join the word after it.
std::size_t escape_length(std::string_view rest) {
  for (const std::string_view opening : {"\x1b[", "\\u001b[", "\\x1b["}) {
    if (rest.starts_with(opening)) {
      return std::min(rest.size(), opening.size() + leading_run(rest.substr(opening.size()), "0123456789;") + 1);
    }
  }
  if (rest.size() < 2 || rest[0] != '\\') {
    return 0;
  }
  const std::size_t digits = rest[1] == 'u' ? 4 : rest[1] == 'x' ? 2 : 0;
  if (leading_run(rest.substr(2, digits), hex_characters) < digits) {
    return 0;
  }
  return std::string_view("\\ntrbfux").find(rest[1]) == std::string_view::npos ? 0 : 2 + digits;
}

std::size_t ipv4_length(std::string_view rest) {
  std::size_t end = 0;
  for (int octet = 0; octet < 4; ++octet) {
    if (octet > 0 && rest.substr(end++, 1) != ".") {
      return 0;
    }
    const std::string_view digits = rest.substr(end, leading_run(rest.substr(end, 4), decimal_characters));
    if (digits.empty() || (digits.size() > 1 && digits[0] == '0') || parse_unsigned(digits) > 255U) {
      return 0;
    }
    end += digits.size();
  }
  const bool fifth_number = rest.substr(end, 1) == "." && leading_run(rest.substr(end + 1, 1), decimal_characters) > 0;
  return word_ends_at(rest, end) && !fifth_number ? end : 0;
}

/// Four numbers are a version in "5.8-1.0.1.1", "9.1.2.3.4" and "driver version: 2.1.0.3".
bool leads_to_version(std::string_view before) {
  const std::string_view numbers = before.substr(before.find_last_not_of("0123456789.-") + 1);
  if (numbers.size() > 1 && numbers.ends_with('.')) {
    return true;
  }
  if (numbers.ends_with('-') && !numbers.ends_with("--") && std::ranges::count(numbers, '.') % 3 != 0) {
    return true;
  }
  const std::string label = to_lower(before.substr(0, before.find_last_not_of(" \t:=\"'") + 1));
  return label.ends_with("version") || label.ends_with("firmware") || label.ends_with("fw_ver") ||
         before.ends_with("==");
}

/// The length of `fewest` or more groups of `digits` hex digits.
std::size_t hex_groups_length(std::string_view rest, std::size_t digits, char separator, std::size_t fewest) {
  std::size_t groups = 0;
  std::size_t end = 0;
  for (std::size_t start = 0; start < rest.size(); start = end + 1) {
    if (leading_run(rest.substr(start, digits), hex_characters) != digits || !word_ends_at(rest, start + digits)) {
      break;
    }
    ++groups;
    end = start + digits;
    if (end == rest.size() || rest[end] != separator) {
      break;
    }
  }
  return groups >= fewest ? end : 0;
}

/// The dotted name at the start, in lower case: "a.b-c.d" of "A.b-c.d, and".
std::string dotted_name(std::string_view rest) {
  std::size_t end = 0;
  while (end < std::min(rest.size(), longest_domain) &&
         (is_name_character(rest[end]) ||
          ((rest[end] == '.' || rest[end] == '-') && end + 1 < rest.size() && is_name_character(rest[end + 1])))) {
    ++end;
  }
  return to_lower(rest.substr(0, end));
}

/// With no host before it, only an ending that no file or program has says that a dotted name is a domain.
bool ends_like_a_domain(std::string_view name) {
  constexpr auto endings = std::to_array<std::string_view>(
      {"com", "net", "org", "edu", "gov", "mil", "cloud", "local", "localdomain", "internal", "lan"});
  constexpr auto below_a_country = std::to_array<std::string_view>({"ac", "co", "com", "edu", "gov", "org"});
  const std::vector<std::string_view> labels = split(name, '.');
  return labels.size() > 1 && (std::ranges::count(endings, labels.back()) > 0 ||
                               (labels.size() > 2 && labels.back().size() == 2 &&
                                std::ranges::count(below_a_country, labels[labels.size() - 2]) > 0));
}

/// A switch describes itself as "MF0;leaf12:MQM9700/U1", and a map may add its GUID; people call it "leaf12".
std::string_view short_name_of(std::string_view name) {
  name = identity_of(name).name;
  name.remove_prefix(is_slurm_block(name) ? block_prefix.size() : 0);
  if (const std::size_t start = name.find(';'); start != std::string_view::npos) {
    name.remove_prefix(start + 1);
  }
  return name.substr(0, name.find_first_of(".:/"));
}

std::string bare_hex(std::string_view text) {
  std::string digits = to_lower(text);
  std::erase_if(digits, [](char letter) { return !is_name_character(letter); });
  return digits;
}

/// How much of ".cluster.example.com" or ".rank0.log", after a host's name, is its domain.
std::size_t domain_length(std::string_view rest, const std::set<std::string, std::less<>>& known) {
  constexpr auto endings = std::to_array<std::string_view>(
      {"com", "net", "org", "edu", "gov", "mil", "cloud", "local", "localdomain", "internal", "lan", "cluster"});
  constexpr auto not_countries = std::to_array<std::string_view>({"gz", "xz", "sh", "py", "md"});
  const std::string text = to_lower(rest.substr(0, longest_domain));
  std::size_t length = 0;
  std::size_t labels = 0;
  for (std::size_t dot = 0; dot + 1 < text.size() && text[dot] == '.' && is_name_character(text[dot + 1]);) {
    const std::string_view tail = std::string_view(text).substr(dot + 1);
    const std::string_view label = tail.substr(0, leading_run(tail, "abcdefghijklmnopqrstuvwxyz0123456789-"));
    dot += 1 + label.size();
    const bool country = ++labels > 1 && label.size() == 2 && label[0] >= 'a' && label[1] >= 'a' &&
                         std::ranges::count(not_countries, label) == 0;
    if (country || std::ranges::count(endings, label) > 0 || known.contains(text.substr(0, dot))) {
      length = dot;
    }
  }
  return length;
}

}  // namespace

Redactor::Redactor(std::span<const std::string> hosts) {
  learn_names(hosts);
}

void Redactor::learn_domain(std::string_view dotted) {
  domains_.emplace(dotted);
  for (std::size_t dot = dotted.find('.', 1); dot < dotted.rfind('.'); dot = dotted.find('.', dot + 1)) {
    domains_.emplace(dotted.substr(dot));
  }
}

void Redactor::learn_names(std::span<const std::string> hosts) {
  std::vector<std::string> names;
  for (const std::string& host : hosts) {
    // A bare number or a JSON literal cannot be told from the text around it; an address is replaced as one.
    std::string name = to_lower(host);
    if (leading_run(name, "0123456789.") < name.size() && name != "null" && name != "true" && name != "false") {
      names.push_back(std::move(name));
    }
  }
  std::ranges::sort(names, natural_less);
  std::set<std::string> qualified;  // short names that already stand for one full name
  for (const std::string& name : names) {
    if (hosts_.contains(name)) {
      continue;
    }
    const std::string short_name(short_name_of(name));
    const bool is_full = short_name != name;
    const bool same_host = is_full && qualified.insert(short_name).second && hosts_.contains(short_name);
    const std::size_t number = same_host ? hosts_.at(short_name) : ++host_count_;
    hosts_.emplace(name, number);
    if (const std::size_t dot = name.find(short_name + '.'); dot != std::string::npos && !short_name.empty()) {
      const std::string host = dotted_name(std::string_view(name).substr(dot));
      learn_domain(std::string_view(host).substr(std::min(host.size(), short_name.size())));
    }
    if (leading_run(short_name, decimal_characters) < short_name.size()) {
      hosts_.emplace(short_name, number);
    }
    longest_host_ = std::max(longest_host_, name.size());
  }
  while (std::ranges::any_of(names, [&](const std::string& name) { return name.find(prefix_) != std::string::npos; })) {
    prefix_ += 'x';
  }
}

Redactor::Replacement Redactor::host_at(std::string_view rest) {
  const std::string lower = to_lower(rest.substr(0, longest_host_));
  for (std::size_t length = lower.size(); length > 0; --length) {
    if (!word_ends_at(rest, length)) {
      continue;
    }
    if (const auto found = hosts_.find(std::string_view(lower).substr(0, length)); found != hosts_.end()) {
      const std::size_t domain = domain_length(rest.substr(length), domains_);
      if (domain > 0) {
        learn_domain(to_lower(rest.substr(length, domain)));
      }
      return {length + domain, fmt::format("{}host{}", prefix_, found->second)};
    }
  }
  return {};
}

Redactor::Replacement Redactor::domain_at(std::string_view rest) {
  const std::string whole = dotted_name(rest);
  // A known domain may have more after it, as in "example.org.log". One label alone could be any word.
  for (std::string name = whole; name.find('.') != std::string::npos; name.erase(name.rfind('.'))) {
    bool known = domains_.contains("." + name);
    for (std::size_t dot = name.find('.'); !known && dot < name.rfind('.'); dot = name.find('.', dot + 1)) {
      known = domains_.contains(std::string_view(name).substr(dot));
    }
    if (known || (name.size() == whole.size() && ends_like_a_domain(name))) {
      return {name.size(), fmt::format("{}domain{}", prefix_, alias_number(bare_domains_, name))};
    }
  }
  return {};
}

/// udev names an interface after its MAC address, "enx0c42a1000b72", and an RDMA device after its GUID.
Redactor::Replacement Redactor::interface_at(std::string_view rest) {
  for (const std::string_view kind : {"enx", "wlx", "wwx", "ibx", "rocex", "rdmax"}) {
    const std::size_t digits = rest.starts_with(kind) ? leading_run(rest.substr(kind.size()), hex_characters) : 0;
    if (digits >= mac_digits) {
      const std::size_t number = alias_number(macs_, to_lower(rest.substr(kind.size(), digits)));
      return {kind.size() + digits, fmt::format("{}-{}mac{}", kind, prefix_, number)};
    }
  }
  return {};
}

Redactor::Replacement Redactor::ipv6_at(std::string_view rest) {
  const std::size_t run = leading_run(rest.substr(0, longest_ipv6_text), "0123456789abcdefABCDEF:.");
  if (std::ranges::count(rest.substr(0, run), ':') < 2) {
    return {};
  }
  for (std::size_t length = run; length > 2; --length) {
    const std::string_view text = rest.substr(0, length);
    const auto gid = word_ends_at(rest, length) ? parse_gid(text) : std::nullopt;
    if (!gid) {
      continue;
    }
    // "c10d::add" is well-formed too, so a shortened address must start as those in use do.
    const bool in_use = (*gid)[0] >= 0xfc || ((*gid)[0] & 0xe0) == 0x20 || is_ipv4_mapped(*gid);
    if (*gid == Gid{} || (!in_use && text.find("::") != std::string_view::npos)) {
      return {};
    }
    const std::size_t number = alias_number(ipv6_, to_text(*gid));
    return {length, number > 0xffff ? fmt::format("100::{:x}:{:x}", number >> 16, number & 0xffff)
                                    : fmt::format("100::{:x}", number)};
  }
  return {};
}

Redactor::Replacement Redactor::guid_at(std::string_view before, std::string_view rest) {
  const std::size_t grouped = hex_groups_length(rest, 4, ':', 4);
  const std::size_t mark = rest.starts_with("0x") || rest.starts_with("0X") ? 2 : 0;
  const std::size_t digits = leading_run(rest.substr(mark, guid_digits + 1), hex_characters);
  const bool decimal = mark == 0 && leading_run(rest.substr(0, digits), decimal_characters) == digits;
  const bool labelled = before.ends_with("H-") || before.ends_with("S-");
  // Tools drop the leading zeros of a GUID, of which there are at most three.
  const bool wide_enough = digits == guid_digits || (digits >= guid_digits - 3 && (mark > 0 || before.ends_with('(')));
  const bool plain = wide_enough && digits <= guid_digits && word_ends_at(rest, mark + digits) &&
                     (!decimal || labelled) && (mark != 0 || !before.ends_with('.'));
  if (grouped == 0 && !plain) {
    return {};
  }
  const std::size_t length = grouped > 0 ? grouped : mark + digits;
  const std::uint64_t guid = parse_unsigned(bare_hex(rest.substr(0, length)), 16).value_or(0);
  if (guid == 0 || guid == 0xfe80000000000000 || guid >> 48 == 0xffff) {
    return {length, std::string(rest.substr(0, length))};  // unset, the default subnet, or a kernel address
  }
  std::string alias = fmt::format("{:016x}", first_guid_alias + alias_number(guids_, std::to_string(guid)));
  for (std::size_t colon = 4; grouped > 0 && colon < alias.size(); colon += 5) {
    alias.insert(colon, ":");
  }
  return {length, (mark > 0 ? "0x" : "") + alias};
}

Redactor::Replacement Redactor::address_at(std::string_view before, std::string_view rest) {
  if (const std::size_t length = ipv4_length(rest); length > 0 && !leads_to_version(before)) {
    return {length, fmt::format("{}ip{}", prefix_, alias_number(ipv4_, std::string(rest.substr(0, length))))};
  }
  // Six bytes, or the twenty of IPoIB. Six groups with dashes and no letter are a date and a time.
  const std::size_t dashed = hex_groups_length(rest, 2, '-', 6);
  const bool is_date = leading_run(rest, "0123456789-") >= dashed;
  if (const std::size_t length = is_date ? hex_groups_length(rest, 2, ':', 6) : dashed; length > 0) {
    return {length, fmt::format("{}mac{}", prefix_, alias_number(macs_, bare_hex(rest.substr(0, length))))};
  }
  // As Ethernet switches write it: "0c42.a100.0b72".
  if (const std::size_t length = before.ends_with('.') ? 0 : hex_groups_length(rest, 4, '.', 3);
      length == mac_digits + 2) {
    return {length, fmt::format("{}mac{}", prefix_, alias_number(macs_, bare_hex(rest.substr(0, length))))};
  }
  Replacement ipv6 = ipv6_at(rest);
  return ipv6.length > 0 ? ipv6 : guid_at(before, rest);
}

std::string Redactor::redact(std::string_view text) {
  constexpr std::size_t look_back = 32;
  constexpr std::size_t look_ahead = 1024;
  std::string out;
  out.reserve(text.size());
  bool in_word = false;
  for (std::size_t index = 0; index < text.size();) {
    const std::string_view rest = text.substr(index, look_ahead);
    const std::string_view before = text.substr(index - std::min(index, look_back), std::min(index, look_back));
    Replacement found;
    if (const std::size_t length = escape_length(rest); length > 0) {
      found = {length, std::string(rest.substr(0, length))};
    } else if (rest.starts_with("::ffff:") || before.ends_with("Gids") || before.ends_with("Gid")) {
      found = ipv6_at(rest);  // NCCL writes "remoteGids" and the GID with nothing between
      found.alias.insert(0, in_word ? " " : "");
    } else if (!in_word && is_name_character(rest[0])) {
      found = host_at(rest);
      if (Replacement address = address_at(before, rest); address.length > found.length) {
        found = std::move(address);
      }
      found = found.length > 0 ? found : interface_at(rest);
      found = found.length > 0 ? found : domain_at(rest);
    }
    in_word = found.length == 0 && is_name_character(rest[0]);
    out += found.length > 0 ? std::string_view(found.alias) : rest.substr(0, 1);
    index += std::max<std::size_t>(found.length, 1);
  }
  return out;
}

PlanLabel Redactor::redact(PlanLabel label) {
  return {redact(label.name), fmt::format("{}label{}", prefix_, alias_number(labels_, std::move(label.value)))};
}

void Redactor::redact_end(SwitchLinkEnd& end) {
  for (std::string* text : {&end.place.switch_name, &end.place.port_name, &end.address}) {
    *text = redact(*text);
  }
  end.node_guid = 0;
}

RunResult Redactor::redact(RunResult result) {
  const std::set<std::string> switches = switch_names_in(result);
  learn_names(std::vector(switches.begin(), switches.end()));
  const auto in_place = [this](std::string& text) { text = redact(std::string_view(text)); };
  const auto label_in_place = [this](PlanLabel& label) { label = redact(std::move(label)); };
  for (SwitchLinkResult& judged : result.switch_links) {
    in_place(judged.link.id);
    redact_end(judged.link.one_end);
    redact_end(judged.link.other_end);
    std::ranges::for_each(judged.link.labels, label_in_place);
  }
  for (LinkResult& link : result.links) {
    in_place(link.id);
    in_place(link.host);
    if (link.switch_port) {
      in_place(*link.switch_port);
    }
  }
  for (Finding& finding : result.findings) {
    std::ranges::for_each(finding.links, in_place);
    std::ranges::for_each(finding.hosts, in_place);
    std::ranges::for_each(finding.candidates, in_place);
    std::ranges::for_each(finding.evidence, in_place);
    std::ranges::for_each(finding.ends, [this](SwitchLinkEnd& end) { redact_end(end); });
    std::ranges::for_each(finding.labels, label_in_place);
    in_place(finding.summary);
    in_place(finding.next_step);
    if (finding.part) {
      in_place(*finding.part);
    }
  }
  for (Gap& gap : result.not_covered) {
    in_place(gap.what);
    in_place(gap.why);
  }
  return result;
}

std::set<std::string> switch_names_in(const RunResult& result) {
  std::set<std::string> names;
  for (const LinkResult& link : result.links) {
    names.emplace(switch_of(link));
  }
  for (const SwitchLinkResult& judged : result.switch_links) {
    names.insert({judged.link.one_end.place.switch_name, judged.link.other_end.place.switch_name});
  }
  for (const Finding& finding : result.findings) {
    names.insert(finding.scope == Scope::network_switch ? finding.part.value_or("") : "");
    for (const SwitchLinkEnd& end : finding.ends) {
      names.insert(end.place.switch_name);
    }
  }
  names.erase("");
  return names;
}

}  // namespace fabric_probe
