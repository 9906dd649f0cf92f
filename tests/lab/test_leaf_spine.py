"""Through real ECMP routers, a bad uplink is named, and neither it nor a collision is a host's fault."""

from case import LabCase
from lab import LEAF_SPINE, RDMA_PACKETS, uplink_queue
from probe import link_fault
from uplinks import BadUplink


class LeafSpine(LabCase):
    shape = LEAF_SPINE
    all_ok = dict.fromkeys(shape.links, "ok")

    def probe_with_map(self):
        return self.probe("--fabric-map", self.lab.write_map(self.folder))

    def test_collisions_without_a_map_are_healthy_and_so_is_every_cable(self):
        probe = self.probe()

        self.assert_outcome(probe, "healthy", [], self.all_ok)
        self.assertEqual([cable["status"] for cable in probe.report.data["switch_links"]], ["ok"] * 9, probe.stdout)

    def test_lossy_uplink_is_named_with_both_ends(self):
        self.lab.fault("loss", "leaf0/2", "tx", 0.04)  # a dozen packets of a flow, which chance cannot hide
        probe = self.probe_with_map()

        bad = BadUplink(self.shape, "loss", "leaf0/2", "tx")
        self.assertEqual(bad.mistakes(probe.report, with_map=True), [], probe.stdout)
        self.assert_valid(probe.report)

    def test_black_hole_is_named_with_its_direction(self):
        self.lab.fault("blackhole", "leaf1/0", "rx")
        probe = self.probe_with_map()

        bad = BadUplink(self.shape, "blackhole", "leaf1/0", "rx")
        self.assertEqual(bad.mistakes(probe.report, with_map=True), [], probe.stdout)

    def test_silent_routers_leave_nothing_untrue(self):
        self.lab.fault("silent-routers")
        self.lab.fault("loss", "leaf0/2", "both", 0.02)
        self.lab.watch("crossed", [uplink_queue("leaf0/2", side) for side in ("tx", "rx")], RDMA_PACKETS)
        probe = self.probe_with_map()

        self.assertGreater(self.lab.take_packet_counts()["crossed"], 0)
        self.assertEqual(BadUplink(self.shape, "loss", "leaf0/2", "tx").untruths(probe.report), [], probe.stdout)
        self.assertNotIn("ok", [cable["status"] for cable in probe.report.data["switch_links"]])

    def test_lossy_host_link_is_named_with_its_switch_port(self):
        self.lab.fault("loss", "n3:rxe0:1", "tx", 0.01)
        probe = self.probe_with_map()

        statuses = self.all_ok | {"n3:rxe0:1": "degraded"}
        self.assert_outcome(probe, "fault", [link_fault("lossy", "n3:rxe0:1", "tx")], statuses)
        self.assertEqual(probe.report.links["n3:rxe0:1"]["switch_port"], "leaf1:Ethernet1/4")
