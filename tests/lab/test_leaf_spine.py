"""Through real ECMP routers, a bad uplink is named, and neither it nor a collision is a host's fault."""

from case import LabCase
from lab import LEAF_SPINE, RDMA_PACKETS, uplink_queue
from probe import link_fault
from uplinks import BadUplink

# The routers' hash differs between machines, and leaves a few runs in a hundred with too few routes over some cable.
# Every run must be true, but one whose answer is wider gets a second on other routes. `./dev bench leaf_spine` counts
# single runs.
SEEDS = (1, 2)


class LeafSpine(LabCase):
    shape = LEAF_SPINE
    all_ok = dict.fromkeys(shape.links, "ok")

    def probe_with_map(self, *options):
        return self.probe("--fabric-map", self.lab.write_map(self.folder), *options)

    def assert_named(self, bad):
        for seed in SEEDS:
            probe = self.probe_with_map("--seed", seed)
            self.assertEqual(bad.untruths(probe.report), [], probe.stdout)
            self.assert_valid(probe.report)
            if not bad.mistakes(probe.report, with_map=True):
                return
        self.fail(f"no run named the cable alone:\n{probe.stdout}")

    def test_collisions_without_a_map_are_healthy_and_so_is_every_cable(self):
        for seed in SEEDS:
            probe = self.probe("--seed", seed)
            self.assert_outcome(probe, "healthy", [], self.all_ok)
            statuses = [cable["status"] for cable in probe.report.data["switch_links"]]
            self.assertLessEqual(set(statuses), {"ok", "untested"}, probe.stdout)
            if statuses == ["ok"] * 9:
                return
        self.fail(f"no run crossed every cable:\n{probe.stdout}")

    def test_lossy_uplink_is_named_with_both_ends(self):
        self.lab.fault("loss", "leaf0/2", "tx", 0.04)  # a dozen packets of a flow, which chance cannot hide

        self.assert_named(BadUplink(self.shape, "loss", "leaf0/2", "tx"))

    def test_black_hole_is_named_with_its_direction(self):
        self.lab.fault("blackhole", "leaf1/0", "rx")

        self.assert_named(BadUplink(self.shape, "blackhole", "leaf1/0", "rx"))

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
