#include <fmt/format.h>

#include <algorithm>

#include "record/part_lookup.hpp"
#include "record/switch_identity.hpp"
#include "reports/ticket/part_sheets.hpp"

namespace fabric_probe {
namespace {

class MissingDeviceTicket final : public PartTicket {
 public:
  using PartTicket::PartTicket;

 private:
  const NodeInventory& node() const { return *std::ranges::find(record.nodes, part.host, &NodeInventory::host); }

  /// The baseline's ports of this host that it no longer has.
  std::vector<const BaselineLink*> lost_ports() const {
    std::vector<const BaselineLink*> lost;
    const NodeInventory& own = node();
    for (std::size_t at = 0; record.header.baseline && at < record.header.baseline->links.size(); ++at) {
      const BaselineLink& link = record.header.baseline->links[at];
      if (link.host == part.host && link.guid != 0 &&
          std::ranges::count(own.ports, link.guid, &PortInventory::guid) == 0) {
        lost.push_back(&link);
      }
    }
    return lost;
  }

  std::string title() const override { return "Missing device " + part.id; }

  void write_identity(Sheet& sheet) const override {
    const PortDossier* const dossier = dossier_of_host(record, part.host);
    sheet.field(
        "Host",
        join_known({part.host, if_stated("chassis serial", dossier != nullptr ? dossier->chassis_serial : ""),
                    if_stated("kernel version", node().kernel), node().virtual_machine ? "a virtual machine" : ""}));
    sheet.field("Missing", part.findings.front()->part.value_or("several devices"));
    for (const BaselineLink* lost : lost_ports()) {
      sheet.field("In the baseline",
                  join_known({fmt::format("{} port {}", lost->device, lost->port), lost->pci ? to_text(*lost->pci) : "",
                              if_stated("board id", lost->model), "GUID " + guid_text(lost->guid),
                              if_stated("firmware", lost->firmware)}));
    }
  }

  static void write_devices(Sheet& sheet, const NodeInventory& inventory, std::string_view role) {
    std::vector<SheetRow> rows;
    for (const PortInventory& port : inventory.ports) {
      rows.push_back({port.pci ? to_text(*port.pci) : "-", fmt::format("{} port {}", port.device, port.number),
                      port.model, port.firmware, port.guid != 0 ? guid_text(port.guid) : "-",
                      std::string(name_of(port.state))});
    }
    for (const GpuInventory& gpu : inventory.gpus) {
      rows.push_back({to_text(gpu.pci), "GPU", gpu.model, "", "", ""});
    }
    std::ranges::sort(rows);
    sheet.heading(fmt::format("{}, {}", inventory.host, role));
    sheet.table({"PCI address", "device", "model", "firmware", "GUID", "state"}, rows);
  }

  void add_evidence() override {
    add_file("devices.txt", [&](Sheet& sheet) {
      sheet.line("RDMA ports and GPUs, as the run found them");
      const NodeInventory& own = node();
      write_devices(sheet, own, "which lacks a device");
      const auto peer = std::ranges::find_if(record.nodes, [&](const NodeInventory& other) {
        const bool same_model =
            own.ports.empty() || (!other.ports.empty() && other.ports[0].model == own.ports[0].model);
        return same_model && other.ports.size() + other.gpus.size() > own.ports.size() + own.gpus.size();
      });
      if (peer != record.nodes.end()) {
        write_devices(sheet, *peer, "for comparison");
      }
    });
  }

  std::vector<Uncollected> gaps() const override {
    std::vector<Uncollected> missing{
        {"the device's serial and kernel log", "it does not answer; read its label, and add lspci -vv and dmesg"}};
    const PortDossier* const dossier = dossier_of_host(record, part.host);
    if (dossier == nullptr || dossier->chassis_serial.empty()) {
      missing.push_back({"chassis serial", dossier != nullptr ? dossier->chassis_gap : "the run did not read it"});
    }
    return missing;
  }
};

}  // namespace

std::vector<TicketFile> missing_device_ticket_files(const RunRecord& record, const RunResult& result,
                                                    const TicketRequest& request, Redactor* redactor) {
  return MissingDeviceTicket(record, result, request, redactor).files();
}

}  // namespace fabric_probe
