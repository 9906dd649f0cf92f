"""The lab's routers and uplink faults, checked with plain datagrams and perftest."""

import subprocess

from case import LabCase
from lab import SHAPED_GBPS, Shape, uplink_queue
from perftest import TWO_SECONDS, Route, write_gbps

DATAGRAMS = 200
# The tests use the second rail, where n0 hangs from leaf2 and n1 from leaf3.
ADDRESSES = {"n0": "10.77.3.1", "n1": "10.77.4.2"}
UP = [uplink_queue(f"leaf2/{uplink}", "tx") for uplink in range(4)]
DOWN = [uplink_queue(f"leaf3/{uplink}", "rx") for uplink in range(4)]
ARRIVED = {"n0": "n0r1-rx", "n1": "n1r1-rx"}


class Routers(LabCase):
    shape = Shape(nodes=2, rails=2, leaves=2, spines=2, cables=2)

    def watch(self):
        for queue in (*UP, *DOWN, *ARRIVED.values()):
            self.lab.watch(queue, [queue], "udp dport 9")

    def spray(self, sender, receiver):
        """Sends datagrams from ever new ports. Returns how many were bound for each queue."""
        loop = f"for _ in {{1..{DATAGRAMS}}}; do echo >/dev/udp/{ADDRESSES[receiver]}/9; done"
        self.lab.run("exec", sender, "bash", "-c", loop)
        return self.lab.take_packet_counts()

    def unused(self, counts):
        return [queue for queue in UP + DOWN if counts[queue] == 0]

    def test_ecmp_uses_every_parallel_cable(self):
        self.watch()

        counts = self.spray("n0", "n1")

        self.assertEqual((self.unused(counts), counts[ARRIVED["n1"]]), ([], DATAGRAMS))

    def test_black_hole_takes_one_direction_of_one_cable(self):
        self.lab.fault("blackhole", "leaf2/1", "tx")
        self.watch()

        counts = self.spray("n0", "n1")

        self.assertGreater(counts[UP[1]], 0)
        self.assertEqual(counts[ARRIVED["n1"]], DATAGRAMS - counts[UP[1]])
        self.assertEqual(self.spray("n1", "n0")[ARRIVED["n0"]], DATAGRAMS)

    def test_loss_from_the_spine_drops_some_of_that_cables_packets(self):
        self.lab.fault("loss", "leaf3/2", "rx", 0.5)
        self.watch()

        counts = self.spray("n0", "n1")

        self.assertIn(DATAGRAMS - counts[ARRIVED["n1"]], range(1, counts[DOWN[2]]))

    def test_spine_that_lost_a_leaf_is_routed_around_until_healed(self):
        self.lab.fault("down", "leaf3/0")
        self.lab.fault("down", "leaf3/1")
        self.watch()
        counts = self.spray("n0", "n1")
        self.assertEqual((self.unused(counts), counts[ARRIVED["n1"]]), (UP[:2] + DOWN[:2], DATAGRAMS))
        self.assertIn("fault: down leaf3/0\n", self.lab.run("status"))

        self.lab.heal()

        self.watch()
        counts = self.spray("n0", "n1")
        self.assertEqual((self.unused(counts), counts[ARRIVED["n1"]]), ([], DATAGRAMS))

    def test_slow_uplink_holds_back_rdma_in_its_direction_only(self):
        for uplink in range(3):
            self.lab.fault("down", f"leaf2/{uplink}")
        self.lab.fault("slow", "leaf2/3", "tx", 0.5)

        sent = write_gbps(self.lab, Route("n0", "n1", "rxe1"), *TWO_SECONDS)
        received = write_gbps(self.lab, Route("n1", "n0", "rxe1"), *TWO_SECONDS)

        self.assertAlmostEqual(sent / SHAPED_GBPS, 0.5, delta=0.1)
        self.assertAlmostEqual(received / SHAPED_GBPS, 1, delta=0.2)

    def test_routers_have_no_route_out(self):
        for router in ("leaf0", "spine1"):
            command = ["ip", "-oneline", "-netns", f"{self.lab.name}.{router}", "route"]
            routes = subprocess.check_output(command, text=True)
            self.assertEqual({line.split(".")[0] for line in routes.splitlines()}, {"10"}, routes)

    def test_bad_uplinks_are_named(self):
        for uplink in ("leaf4/0", "leaf0/4", "leaf0", "leaf0/01", "spine0/1"):
            with self.subTest(uplink):
                done = self.lab.attempt("fault", "down", uplink)
                self.assertEqual(done.returncode, 64)
                self.assertIn(f"'{uplink}'", done.stderr)
