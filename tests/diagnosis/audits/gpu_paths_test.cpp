#include "tests/diagnosis/audits/audit_checks.hpp"

namespace fabric_probe {
namespace {

constexpr PcieLink gen4_x16{16, 16};

TEST(PcieHops, ASwitchUplinkBelowWhatBothEndsCanDoIsOneFindingNamingTheHop) {
  RecordBuilder built(3, 2);
  built.hop_sample(1, RecordBuilder::uplink_pci(0), Moment::end).under_load = gen4_x16;
  const Blame blame = sole_audit_blame(built, "fault pcie-downgraded link");
  EXPECT_EQ(blame.finding.part, "0000:11:00.0");
  EXPECT_THAT(blame.finding.summary, HasSubstr("16 GT/s x16 though both ends can do 32 GT/s x16"));
  EXPECT_EQ(blame.culprits, std::vector{built.link(1, 0)});
}

TEST(PcieHops, TwoAdaptersBehindOneBadUplinkAreOneFinding) {
  RecordBuilder built(3, 4);
  built.port(1, 1).pcie_path[1] = built.port(1, 0).pcie_path[1];
  built.hop_sample(1, RecordBuilder::uplink_pci(0), Moment::end).under_load = gen4_x16;
  EXPECT_EQ(sole_audit_blame(built, "fault pcie-downgraded node").culprits.size(), 2U);
}

TEST(PcieHops, HostsUnderOneLeafNeverPassTheirPcieTroubleToIt) {
  RecordBuilder built(4, 2);
  built.map_leaves(2);
  for (const int node : {0, 1}) {
    built.hop_sample(node, RecordBuilder::adapter_pci(0), Moment::end).under_load = gen4_x16;
  }
  const Audit audit = audit_hosts(built.record, nullptr);
  ASSERT_EQ(audit.blames.size(), 2U);
  EXPECT_EQ(audit.blames[1].culprits, std::vector{built.link(1, 0)});
}

TEST(PcieHops, AGpuIsJudgedOnlyUnderLoad) {
  RecordBuilder built(2, 2);
  built.gpu(0, 1).pcie_path[0].current = PcieLink{2.5, 8};
  EXPECT_EQ(audit_findings(built), "") << "it woke under load";
  HopSample& sample = built.hop_sample(0, RecordBuilder::gpu_pci(1), Moment::end);
  sample.under_load.reset();
  EXPECT_EQ(audit_findings(built), "");
  EXPECT_THAT(audit_gaps(built), HasSubstr("idle GPU"));
  sample.under_load = PcieLink{32, 8};
  EXPECT_EQ(sole_audit_blame(built, "fault pcie-downgraded gpu-path").culprits, std::vector{built.link(0, 1)});
}

TEST(PcieHops, AnAdapterThatCarriedNoFlowIsOnlySuspect) {
  RecordBuilder built(2, 2);
  built.record.snapshots.clear();
  built.port(0, 0).pcie_path[0].current = gen4_x16;
  sole_audit_blame(built, "suspect pcie-downgraded link");
}

TEST(PcieHops, AGen5CardInAGen4SlotIsANote) {
  RecordBuilder built(2, 1);
  for (const int node : {0, 1}) {
    PcieHop& hop = built.port(node, 0).pcie_path[0];
    hop.current = hop.upper_max = built.hop_sample(node, hop.lower, Moment::end).under_load = gen4_x16;
  }
  sole_audit_blame(built, "note pcie-downgraded fabric");
}

TEST(PcieHops, AHopThatStillCarriesItsPortIsANote) {
  RecordBuilder built(1, 1);
  built.set_rate(0, 0, 100);
  built.hop_sample(0, RecordBuilder::adapter_pci(0), Moment::end).under_load = gen4_x16;
  sole_audit_blame(built, "note pcie-downgraded link");
}

TEST(PcieHops, AVirtualMachineHasMadeUpSpeedsButRealErrors) {
  RecordBuilder built(2, 2);
  built.node(0).virtual_machine = true;
  built.gpu(0, 0).acs = AcsState::redirect;
  built.hop_sample(0, RecordBuilder::adapter_pci(0), Moment::end).under_load = PcieLink{2.5, 1};
  EXPECT_EQ(audit_findings(built), "");
  built.hop_sample(0, RecordBuilder::adapter_pci(1), Moment::end).aer = {.correctable = 20};
  EXPECT_EQ(sole_audit_blame(built, "suspect pcie-errors link").culprits, std::vector{built.link(0, 1)});
}

TEST(PcieHops, CorrectedErrorsAreSuspectOnlyFromARate) {
  RecordBuilder built(2, 2);
  for (const auto& [errors, seconds, expected] :
       {std::tuple(8U, 5, "note"), {9U, 5, "suspect"}, {80U, 600, "note"}, {90U, 600, "suspect"}}) {
    built.record.end->elapsed = Seconds{seconds};
    built.hop_sample(0, RecordBuilder::adapter_pci(1), Moment::end).aer = {.correctable = errors};
    EXPECT_EQ(sole_audit_blame(built, std::string(expected) + " pcie-errors link").culprits,
              std::vector{built.link(0, 1)});
  }
}

TEST(PcieHops, OnlyErrorsLoggedDuringTheRunCount) {
  RecordBuilder built(2, 2);
  const PciAddress gpu = RecordBuilder::gpu_pci(0);
  built.hop_sample(1, gpu, Moment::start).aer = built.hop_sample(1, gpu, Moment::end).aer = {900, 4, 0};
  EXPECT_EQ(audit_findings(built), "");
  built.hop_sample(1, gpu, Moment::end).aer = {950, 5, 0};
  EXPECT_THAT(sole_audit_blame(built, "fault pcie-errors gpu-path").finding.summary, HasSubstr("1 uncorrected error"));
  built.hop_sample(1, gpu, Moment::start).aer.reset();
  EXPECT_EQ(audit_findings(built), "");
  EXPECT_THAT(audit_gaps(built), HasSubstr("PCIe errors on n1: unreadable"));
}

TEST(GpuDirectAudit, AcsRedirectNamesTheBridge) {
  RecordBuilder built(3, 2);
  built.gpu(2, 1).acs = AcsState::redirect;
  built.gpu(2, 1).redirecting_bridges = {*built.gpu(2, 1).pcie_path[0].upper};
  const Blame blame = sole_audit_blame(built, "note acs-redirect gpu-path");
  EXPECT_EQ(blame.finding.part, "0000:22:01.0");
  EXPECT_EQ(blame.culprits, std::vector{built.link(2, 1)});
}

TEST(GpuDirectAudit, WhatNeedsRootIsUnreadableAndNotFine) {
  RecordBuilder built(2, 1);
  built.gpu(0, 0).acs = built.gpu(1, 0).acs = AcsState::unreadable;
  EXPECT_EQ(audit_findings(built), "");
  EXPECT_THAT(audit_gaps(built), HasSubstr("on all 2 nodes: ACS unreadable"));
}

TEST(GpuDirectAudit, ATranslatingIommuIsANote) {
  RecordBuilder built(2, 1);
  built.node(1).iommu = IommuMode::translating;
  EXPECT_THAT(sole_audit_blame(built, "note acs-redirect node").finding.summary, HasSubstr("n1: the IOMMU"));
}

TEST(GpuDirectAudit, NeitherWayWorkingGivesBothReasonsAndLabelsTheFigures) {
  RecordBuilder built(2, 2);
  const auto spoil = [&](int node) {
    for (GpuInventory& gpu : built.node(node).gpus) {
      gpu.access = GpuAccess::unavailable;
      gpu.access_reason = "dma-buf: not supported; peermem: not loaded";
    }
  };
  spoil(0);
  const Finding finding = sole_audit_blame(built, "fault gpudirect-unavailable node").finding;
  EXPECT_THAT(finding.summary, HasSubstr("host memory"));
  EXPECT_THAT(finding.evidence.back(), HasSubstr("dma-buf: not supported; peermem: not loaded"));
  spoil(1);
  sole_audit_blame(built, "suspect gpudirect-unavailable fabric");
}

TEST(GpuDirectAudit, AnUndrivenGpuMakesTheRunIncompleteOnlyWhenGpuMemoryWasDemanded) {
  RecordBuilder built(1, 1);
  built.gpu(0, 0).access = GpuAccess::not_driven;
  built.gpu(0, 0).access_reason = "AMD GPUs are not driven";
  EXPECT_EQ(audit_gaps(built), "GPU memory on n0: AMD GPUs are not driven\n");
  built.record.header.settings.memory = MemoryChoice::gpu;
  EXPECT_EQ(audit_gaps(built), "expected GPU memory on n0: AMD GPUs are not driven\n");
}

TEST(GpuAffinity, CrossingSocketsIsSuspectOnlyWherePeerNodesDoNot) {
  RecordBuilder built(3, 2);
  built.gpu(0, 1).distance = Distance::pxb;
  EXPECT_EQ(audit_findings(built), "");
  built.gpu(0, 1).distance = Distance::sys;
  EXPECT_EQ(sole_audit_blame(built, "suspect gpu-affinity gpu-path").finding.part, "0000:24:00.0");
  built.gpu(1, 1).distance = built.gpu(2, 1).distance = Distance::sys;
  sole_audit_blame(built, "note gpu-affinity fabric");
}

}  // namespace
}  // namespace fabric_probe
