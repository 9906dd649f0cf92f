#include "tests/diagnosis/audits/audit_checks.hpp"

namespace fabric_probe {
namespace {

void set_nccl_everywhere(RecordBuilder& built, const std::string& name, const std::string& value) {
  for (NodeInventory& node : built.record.nodes) {
    node.nccl_settings[name] = value;
  }
}

void add_storage_ports(RecordBuilder& built, const std::string& device) {
  for (NodeInventory& node : built.record.nodes) {
    node.ports.push_back({.device = device,
                          .use = PortUse::storage_or_management,
                          .use_reason = "beside no GPU",
                          .state = PortState::active});
  }
}

TEST(NcclAudit, TheSameSubsetOfRailsEverywhereIsFineWhateverTheNames) {
  RecordBuilder built(3, 4);
  set_nccl_everywhere(built, "NCCL_IB_HCA", "mlx5_0,mlx5_2");
  built.port(1, 2).device = "mlx5_7";
  built.node(1).nccl_settings["NCCL_IB_HCA"] = "mlx5_0,mlx5_7";
  EXPECT_EQ(audit_findings(built), "");
}

TEST(NcclAudit, OneValueSelectsOtherRailsOnANodeWithOtherNames) {
  RecordBuilder built(3, 4);
  set_nccl_everywhere(built, "NCCL_IB_HCA", "mlx5_0,mlx5_2");
  std::swap(built.port(1, 2).device, built.port(1, 3).device);
  const Finding finding = sole_audit_blame(built, "fault nccl-hca-mismatch node").finding;
  EXPECT_EQ(finding.hosts, std::vector<std::string>{"n1"});
  EXPECT_THAT(finding.next_step, HasSubstr("NCCL_IB_HCA=\"=mlx5_0:1,mlx5_3:1\""));
}

TEST(NcclAudit, AStoragePortIsAMistakeOnlyWhenTheSettingSelectsIt) {
  RecordBuilder built(2, 2);
  add_storage_ports(built, "mlx5_2");
  EXPECT_EQ(audit_findings(built), "");
  set_nccl_everywhere(built, "NCCL_IB_HCA", "^mlx5_2");
  EXPECT_EQ(audit_findings(built), "");
  set_nccl_everywhere(built, "NCCL_IB_HCA", "mlx5");
  EXPECT_THAT(sole_audit_blame(built, "suspect nccl-hca-mismatch fabric").finding.next_step,
              HasSubstr("\"=mlx5_0:1,mlx5_1:1\""));
}

TEST(NcclAudit, ANameThatIsAlsoAPrefixCatchesAStoragePort) {
  RecordBuilder built(2, 2);
  add_storage_ports(built, "mlx5_10");
  set_nccl_everywhere(built, "NCCL_IB_HCA", "mlx5_0,mlx5_1");
  EXPECT_THAT(sole_audit_blame(built, "suspect nccl-hca-mismatch fabric").finding.summary,
              HasSubstr("mlx5_10:1 by the prefix mlx5_1"));
}

TEST(NcclAudit, ANameThatIsAlsoAPrefixCatchesARail) {
  RecordBuilder built(2, 11);
  set_nccl_everywhere(built, "NCCL_IB_HCA", "mlx5_0,mlx5_1");
  const Finding finding = sole_audit_blame(built, "suspect nccl-hca-mismatch fabric").finding;
  EXPECT_THAT(finding.summary, HasSubstr("selects mlx5_10 by the prefix mlx5_1"));
  EXPECT_THAT(finding.next_step, HasSubstr("\"=mlx5_0:1,mlx5_1:1\""));
  set_nccl_everywhere(built, "NCCL_IB_HCA", "^mlx5_1");
  EXPECT_THAT(audit_findings(built), HasSubstr("leaves out mlx5_10 by the prefix mlx5_1"));
  set_nccl_everywhere(built, "NCCL_IB_HCA", "=mlx5_0,mlx5_1");
  EXPECT_EQ(audit_findings(built), "");
}

TEST(NcclAudit, AValueThatSelectsNothing) {
  RecordBuilder built(2, 1);
  set_nccl_everywhere(built, "NCCL_IB_HCA", "ibp12s0");
  EXPECT_THAT(sole_audit_blame(built, "fault nccl-hca-mismatch fabric").finding.next_step, HasSubstr("\"=mlx5_0:1\""));
}

TEST(NcclAudit, ALongTimeoutIsANoteWithTheSilence) {
  RecordBuilder built(2, 1);
  set_nccl_everywhere(built, "NCCL_IB_TIMEOUT", "20");
  EXPECT_EQ(audit_findings(built), "");
  set_nccl_everywhere(built, "NCCL_IB_TIMEOUT", "22");
  EXPECT_THAT(sole_audit_blame(built, "note nccl-long-timeout fabric").finding.summary, HasSubstr("for 120 s"));
  set_nccl_everywhere(built, "NCCL_IB_RETRY_CNT", "2");
  EXPECT_EQ(audit_findings(built), "");
  set_nccl_everywhere(built, "NCCL_IB_TIMEOUT", "0");
  EXPECT_THAT(audit_findings(built), HasSubstr("for ever"));
}

TEST(Drift, AKernelOnAFewNodesPointsAtTheirLinks) {
  RecordBuilder built(5, 2);
  built.node(1).kernel = built.node(3).kernel = "5.15.0";
  const Blame blame = sole_audit_blame(built, "note drift node");
  EXPECT_EQ(blame.finding.summary, "n1 and n3: the kernel is 5.15.0, where most peer nodes have 6.8.0");
  EXPECT_EQ(blame.culprits, (std::vector{built.link(1, 0), built.link(1, 1), built.link(3, 0), built.link(3, 1)}));
}

TEST(Drift, FirmwareChangedEverywhereShowsOnlyAgainstTheBaseline) {
  RecordBuilder built(3, 1);
  const Baseline baseline = built.approve();
  for (int node = 0; node < 3; ++node) {
    built.port(node, 0).firmware = "28.43.2026";
  }
  EXPECT_EQ(audit_findings(built), "");
  EXPECT_EQ(sole_audit_blame(built, "note drift fabric", &baseline).affected.size(), 3U);
}

TEST(Drift, AnotherModelHasItsOwnFirmware) {
  RecordBuilder built(3, 1);
  built.port(0, 0).model = "ConnectX-8";
  built.port(0, 0).firmware = "40.44.1036";
  EXPECT_EQ(audit_findings(built), "");
}

TEST(Drift, AReplacedAdapterIsANoteAndNotMissing) {
  RecordBuilder built(2, 2);
  const Baseline baseline = built.approve();
  built.port(1, 0).guid = 0xBEEF;
  EXPECT_EQ(sole_audit_blame(built, "note drift node", &baseline).culprits, std::vector{built.link(1, 0)});
}

TEST(Coverage, ShrunkBuffersAreANoteWithTheLimit) {
  RecordBuilder built(2, 1);
  built.node(1).buffers_shrunk = true;
  built.node(1).memlock_limit_bytes = 8 << 20;
  EXPECT_THAT(sole_audit_blame(built, "note memlock node").finding.evidence[0], HasSubstr("8192 KiB"));
}

TEST(Coverage, ExcludedPortsAndWarningsFoldAcrossNodes) {
  RecordBuilder built(40, 1);
  add_storage_ports(built, "mlx5_2");
  built.node(7).ports.back().device = "mlx5_9";
  built.node(3).warnings = built.node(4).warnings = {"hwloc found no PCI tree"};
  EXPECT_EQ(audit_gaps(built),
            "excluded port mlx5_2:1, mlx5_9:1 on all 40 nodes: beside no GPU\n"
            "part of discovery on n3 and n4: hwloc found no PCI tree\n");
}

TEST(Coverage, WarningsThatDifferOnEveryNodeStayFew) {
  RecordBuilder built(100, 1);
  for (NodeInventory& node : built.record.nodes) {
    node.warnings = {"cannot read /run/" + node.host};
  }
  EXPECT_EQ(audit_hosts(built.record, nullptr).gaps.size(), 13U);
}

TEST(Coverage, BlindCountersAndAdaptersWithoutRcAreGapsWithReasons) {
  RecordBuilder built(3, 1);
  built.port(0, 0).supports_rc = false;
  built.port_snapshot(1, 0, Moment::start) = {.state = PortState::active, .no_counters_reason = "no counter folder"};
  built.counter(2, 0, Moment::start, "symbol_error").count = built.counter(2, 0, Moment::end, "symbol_error").count =
      65535;
  EXPECT_EQ(audit_findings(built), "");
  const std::string gaps = audit_gaps(built);
  EXPECT_THAT(gaps, HasSubstr("traffic through mlx5_0:1 on n0: the adapter has no reliable-connection"));
  EXPECT_THAT(gaps, HasSubstr("counters of mlx5_0:1 on n1: no counter folder"));
  EXPECT_THAT(gaps, HasSubstr("counter symbol_error of mlx5_0:1 on n2: saturated"));
}

}  // namespace
}  // namespace fabric_probe
