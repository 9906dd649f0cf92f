"""Through real ECMP routers, flows collide and uplinks fail, and neither is a host's fault."""

from case import LabCase
from lab import LEAF_SPINE, RDMA_PACKETS, uplink_queue
from probe import link_fault


class LeafSpine(LabCase):
    shape = LEAF_SPINE
    all_ok = dict.fromkeys(shape.links, "ok")

    def test_collisions_without_a_map_are_healthy(self):
        self.assert_outcome(self.probe(), "healthy", [], self.all_ok)

    def test_lossy_uplink_blames_no_host(self):
        self.lab.fault("loss", "leaf0/2", "both", 0.02)
        self.lab.watch("crossed", [uplink_queue("leaf0/2", side) for side in ("tx", "rx")], RDMA_PACKETS)
        probe = self.probe()

        self.assertGreater(self.lab.take_packet_counts()["crossed"], 0)
        self.assertEqual(probe.report.host_accusations, [], probe.stdout)
        self.assert_valid(probe.report)

    def test_lossy_host_link_is_named_with_its_switch_port(self):
        self.lab.fault("loss", "n3:rxe0:1", "tx", 0.01)
        probe = self.probe("--fabric-map", self.lab.write_map(self.folder))

        statuses = self.all_ok | {"n3:rxe0:1": "degraded"}
        self.assert_outcome(probe, "fault", [link_fault("lossy", "n3:rxe0:1", "tx")], statuses)
        self.assertEqual(probe.report.links["n3:rxe0:1"]["switch_port"], "leaf1:Ethernet1/4")
