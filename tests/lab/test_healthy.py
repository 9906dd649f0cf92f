"""A healthy fabric is never accused, however the job is launched."""

import json

from case import LabCase
from lab import NODES, SHAPED_GBPS, links_of
from probe import Report


class Healthy(LabCase):
    def test_four_nodes_are_measured_and_ok(self):
        self.lab.watch_rails()
        probe = self.probe()

        self.assert_healthy(probe)
        for name, link in probe.report.links.items():
            self.assertLess(0, link["latency_us"]["p50"], name)
            self.assertLessEqual(link["latency_us"]["p50"], link["latency_us"]["p99"], name)
            self.assertEqual(probe.stdout.count(f"\n{name} "), 1, probe.stdout)
        self.assertTrue(probe.stdout.startswith("HEALTHY"), probe.stdout)
        exit_code, again = probe.judge_again()
        self.assertEqual((exit_code, again), (0, probe.report))
        packets = self.lab.take_packet_counts()
        self.assertGreater(packets["rdma"], 0)
        self.assertEqual(packets["control"], 0, "MPI's own traffic crossed a rail")
        self.assert_nothing_left()

    def test_three_nodes_leave_nobody_out_and_reach_the_shaped_rate(self):
        """Two flows at a time: four can use up the CPU of a slow host, and then really are slower."""
        probe = self.probe("--format", "json", nodes=NODES[:3])

        self.assert_healthy(probe, NODES[:3])
        for name, link in probe.report.links.items():
            for rate in (link["tx_gbps"], link["rx_gbps"]):
                self.assertAlmostEqual(rate / SHAPED_GBPS, 0.985, delta=0.05, msg=name)  # headers take 1.5%
        self.assertEqual(Report(json.loads(probe.stdout)), probe.report)

    def test_three_ranks_a_node_probe_each_link_once(self):
        probe = self.probe(ranks_per_node=3)

        self.assert_healthy(probe)
        self.assertEqual(len(probe.report.data["links"]), len(links_of()))
        self.assertEqual(probe.stdout.count("HEALTHY"), 1)

    def test_devices_renamed_out_of_order_keep_their_rails(self):
        self.lab.fault("rename", "n2:rxe0", "mlx5_7")
        self.lab.fault("rename", "n2:rxe1", "mlx5_2")
        probe = self.probe()

        names = [*links_of(("n0", "n1", "n3")), "n2:mlx5_7:1", "n2:mlx5_2:1"]
        self.assert_outcome(probe, "healthy", [], dict.fromkeys(names, "ok"))
        rails = {name: link["rail"] for name, link in probe.report.links.items()}
        self.assertEqual((rails["n2:mlx5_7:1"], rails["n2:mlx5_2:1"]), (rails["n0:rxe0:1"], rails["n0:rxe1:1"]))

    def test_dry_run_sends_nothing(self):
        self.lab.watch_rails()
        probe = self.probe("--dry-run")

        self.assertEqual(probe.exit_code, 0, probe.stderr)
        for link in links_of():
            self.assertIn(link, probe.stdout)
        self.assertEqual(self.lab.take_packet_counts(), {"rdma": 0, "control": 0})
