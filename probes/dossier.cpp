#include "probes/dossier.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <deque>
#include <system_error>
#include <vector>

#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::chrono::milliseconds dossier_source_budget{500};
constexpr std::size_t longest_vpd_bytes = 32768;
/// The kernel fetches VPD four bytes at a time, and waits up to 125 ms for each.
constexpr std::size_t vpd_read_bytes = 16;
/// A buffer shorter than the record makes the read fail.
constexpr std::size_t kmsg_record_bytes = 8192;
constexpr std::size_t longest_kernel_line = 1024;

/// Reads a file that may be slow or endless, without blocking and within the budget.
class BudgetedFile {
 public:
  explicit BudgetedFile(const std::filesystem::path& file)
      : descriptor_(open(file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)), error_(descriptor_ < 0 ? errno : 0) {}
  ~BudgetedFile() {
    if (descriptor_ >= 0) {
      close(descriptor_);
    }
  }
  BudgetedFile(const BudgetedFile&) = delete;
  BudgetedFile& operator=(const BudgetedFile&) = delete;

  /// Appends one read. False at the end, or on an error.
  bool read_more(std::string& text, std::size_t most_bytes) {
    buffer_.resize(most_bytes);
    while (error_ == 0) {
      const ssize_t count = read(descriptor_, buffer_.data(), most_bytes);
      if (count == 0 || (count < 0 && errno == EAGAIN)) {
        return false;
      }
      // EPIPE: the log overwrote records that we had not reached, and goes on with the oldest left.
      error_ = count < 0 && errno != EINTR && errno != EPIPE ? errno : 0;
      if (error_ == 0 && std::chrono::steady_clock::now() > deadline_) {
        error_ = ETIMEDOUT;
      }
      if (count > 0) {
        text.append(buffer_.data(), count);
        return true;
      }
    }
    return false;
  }

  int error() const { return error_; }
  bool denied() const { return error_ == EACCES || error_ == EPERM; }
  std::string error_text() const { return std::generic_category().message(error_); }

 private:
  std::chrono::steady_clock::time_point deadline_ = std::chrono::steady_clock::now() + dossier_source_budget;
  std::vector<char> buffer_;
  int descriptor_;
  int error_;
};

std::string vpd_text(std::string_view field) {
  return printable(trim(field.substr(0, field.find('\0'))));
}

/// Each field is a keyword of two letters, a length, and the value.
void read_vpd_keywords(std::string_view fields, ProductData& product) {
  while (fields.size() >= 3) {
    const std::string_view keyword = fields.substr(0, 2);
    const std::size_t length = static_cast<unsigned char>(fields[2]);
    if (3 + length > fields.size()) {
      return;
    }
    if (keyword == "PN" || keyword == "EC" || keyword == "SN") {
      std::string& value = keyword == "PN" ? product.part : keyword == "EC" ? product.revision : product.serial;
      value = vpd_text(fields.substr(3, length));
    }
    fields.remove_prefix(3 + length);
  }
}

/// As a whole word: mlx5_1 is not in mlx5_10.
bool mentions_device(std::string_view text, std::string_view name) {
  const auto joins = [&](std::size_t at) {
    return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
  };
  for (std::size_t at = text.find(name); !name.empty() && at != std::string_view::npos; at = text.find(name, at + 1)) {
    if ((at == 0 || !joins(at - 1)) && !joins(at + name.size())) {
      return true;
    }
  }
  return false;
}

void add_product_data(PortDossier& dossier, const PortInventory& port, const std::filesystem::path& sysfs_root) {
  if (!port.pci) {
    dossier.product_gap = "the adapter is not a PCI device";
    return;
  }
  BudgetedFile file(sysfs_root / "bus/pci/devices" / to_text(*port.pci) / "vpd");
  std::string vpd;
  while (vpd.size() < longest_vpd_bytes && dossier.product.serial.empty() && file.read_more(vpd, vpd_read_bytes)) {
    dossier.product = parse_product_data(vpd);
  }
  if (!dossier.product.serial.empty()) {
    return;
  }
  dossier.product_gap = file.denied()            ? "reading the adapter's PCI VPD needs root"
                        : file.error() == ENOENT ? "the adapter has no PCI VPD, as is usual in a virtual machine"
                        : file.error() != 0      ? "the adapter's PCI VPD could not be read: " + file.error_text()
                                                 : "the adapter's PCI VPD states no serial number";
}

/// Firmware has a field for it whether or not the maker filled it in.
bool is_real_serial(std::string_view serial) {
  constexpr auto placeholders = std::to_array<std::string_view>(
      {"to be filled by o.e.m.", "default string", "not specified", "not applicable", "none", "n/a", "na", "unknown",
       "chassis serial number", "system serial number", "0123456789", "1234567890", "123456789"});
  return serial.find_first_not_of("0. ") != std::string_view::npos &&
         std::ranges::count(placeholders, to_lower(serial)) == 0;
}

void add_chassis_serial(PortDossier& dossier, const std::filesystem::path& sysfs_root) {
  constexpr std::size_t longest_serial = 256;
  bool denied = false;
  for (const char* name : {"chassis_serial", "product_serial"}) {
    BudgetedFile file(sysfs_root / "class/dmi/id" / name);
    std::string text;
    file.read_more(text, longest_serial);
    denied = denied || file.denied();
    if (std::string serial = vpd_text(text); is_real_serial(serial)) {
      dossier.chassis_serial = std::move(serial);
      return;
    }
  }
  dossier.chassis_gap = denied ? "reading it from DMI needs root" : "the machine's firmware states none";
}

std::vector<std::string> kernel_names_of(const PortInventory& port) {
  std::vector<std::string> names{port.device, port.netdev};
  if (port.pci) {
    names.push_back(to_text(*port.pci));
  }
  if (!port.pcie_path.empty() && port.pcie_path.front().upper) {
    names.push_back(to_text(*port.pcie_path.front().upper));  // it reports the errors that it receives
  }
  return names;
}

void add_kernel_log(PortDossier& dossier, const PortInventory& port, const std::filesystem::path& kmsg) {
  const std::vector<std::string> names = kernel_names_of(port);
  BudgetedFile file(kmsg);
  std::deque<std::string> lines;
  std::size_t dropped = 0;
  for (std::string record; file.read_more(record, kmsg_record_bytes); record.clear()) {
    if (auto line = kernel_line_about(record, names)) {
      lines.push_back(std::move(*line));
    }
    if (lines.size() > most_kernel_lines) {
      lines.pop_front();
      ++dropped;
    }
  }
  dossier.kernel_log.assign(lines.begin(), lines.end());
  if (file.denied()) {
    dossier.kernel_log_gap = "reading the kernel's log needs root or CAP_SYSLOG";
  } else if (file.error() != 0) {
    dossier.kernel_log_gap = fmt::format("{} could not be read to its end: {}", kmsg.string(), file.error_text());
  } else if (dropped > 0) {
    dossier.kernel_log_gap =
        fmt::format("only the newest {} of {} lines are kept", lines.size(), lines.size() + dropped);
  }
}

}  // namespace

ProductData parse_product_data(std::string_view vpd) {
  constexpr unsigned large_resource = 0x80;  // the only small one is the end
  constexpr unsigned identifier_tag = 0x82;
  constexpr unsigned read_only_tag = 0x90;
  const auto byte = [&](std::size_t at) -> unsigned { return static_cast<unsigned char>(vpd[at]); };
  ProductData product;
  while (vpd.size() >= 3 && (byte(0) & large_resource) != 0) {
    const std::size_t length = byte(1) | byte(2) << 8;
    const std::string_view body = vpd.substr(3, length);
    if (byte(0) == identifier_tag && body.size() == length) {
      product.name = vpd_text(body);
    } else if (byte(0) == read_only_tag) {
      read_vpd_keywords(body, product);
    }
    vpd.remove_prefix(3 + body.size());
  }
  return product;
}

std::optional<std::string> kernel_line_about(std::string_view kmsg_record, std::span<const std::string> names) {
  constexpr std::uint64_t first_user_priority = 8;  // programs can write to the log, but never as facility 0
  constexpr std::uint64_t micros_per_second = 1'000'000;
  const std::size_t prefix_end = kmsg_record.find(';');
  if (prefix_end == std::string_view::npos) {
    return std::nullopt;
  }
  const std::string_view rest = kmsg_record.substr(prefix_end + 1);  // the text, then lines such as " DEVICE=+pci:..."
  if (std::ranges::none_of(names, [&](const std::string& name) { return mentions_device(rest, name); })) {
    return std::nullopt;
  }
  const auto prefix = split(kmsg_record.substr(0, prefix_end), ',');  // priority, sequence, microseconds, ...
  const auto micros = prefix.size() >= 3 ? parse_unsigned(prefix[2]) : std::nullopt;
  if (!micros || parse_unsigned(prefix[0]).value_or(first_user_priority) >= first_user_priority) {
    return std::nullopt;
  }
  return fmt::format("[{:5}.{:06}] {}", *micros / micros_per_second, *micros % micros_per_second,
                     printable(rest.substr(0, std::min(rest.find('\n'), longest_kernel_line))));
}

PortDossier collect_dossier(const PortInventory& port, const std::filesystem::path& sysfs_root,
                            const std::optional<std::filesystem::path>& kmsg) {
  PortDossier dossier{.taken = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now()),
                      .uptime = std::chrono::steady_clock::now().time_since_epoch()};
  add_product_data(dossier, port, sysfs_root);
  add_chassis_serial(dossier, sysfs_root);
  if (kmsg) {
    add_kernel_log(dossier, port, *kmsg);
  } else {
    dossier.kernel_log_gap = "the run read a copy of sysfs, not the running kernel's";
  }
  return dossier;
}

}  // namespace fabric_probe
