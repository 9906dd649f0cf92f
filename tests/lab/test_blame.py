"""One cause is one finding, in the right place and direction, and no partner is blamed."""

from case import LabCase, all_ok, ok_except
from lab import NODES, SHAPED_GBPS, links_of
from probe import Blame, link_fault, run_on_host


class BadLink(LabCase):
    def assert_degraded(self, probe, code, link, direction):
        self.assert_outcome(probe, "fault", [link_fault(code, link, direction)], ok_except("degraded", link))

    def assert_slow(self, link, direction):
        """On a busy host a run may miss 15% only by saying that it would, and must then name half the rate."""
        share = 0.85
        self.lab.fault("slow", link, direction, share)
        probe = self.probe()
        if not probe.report.findings and probe.report.data["sensitivity"]["slow_share"] > 1 - share:
            self.assertIn("too noisy", probe.stdout.splitlines()[0])
            print("too noisy for 15%, so halving the rate", end=" ... ", flush=True)
            share = 0.5
            self.lab.heal()
            self.lab.fault("slow", link, direction, share)
            probe = self.probe()

        self.assert_degraded(probe, "slow", link, direction)
        self.assertAlmostEqual(probe.report.links[link][f"{direction}_gbps"] / SHAPED_GBPS, share - 0.01, delta=0.05)

    def test_loss_on_what_a_port_sends(self):
        self.lab.fault("loss", "n1:rxe0:1", "tx", 0.01)
        probe = self.probe()

        self.assert_degraded(probe, "lossy", "n1:rxe0:1", "tx")
        self.assertGreater(probe.report.links["n1:rxe0:1"]["retries_per_s"], 0)
        self.assertEqual(probe.judge_again(), (2, probe.report))

    def test_loss_on_what_the_first_node_receives(self):
        self.lab.fault("loss", "n0:rxe1:1", "rx", 0.01)

        self.assert_degraded(self.probe(), "lossy", "n0:rxe1:1", "rx")

    def test_port_sending_at_85_percent(self):
        self.assert_slow("n3:rxe1:1", "tx")

    def test_port_receiving_at_85_percent(self):
        self.assert_slow("n2:rxe0:1", "rx")

    def test_port_without_carrier(self):
        self.lab.fault("down", "n2:rxe1:1")
        probe = self.probe()

        self.assert_outcome(probe, "fault", [link_fault("down", "n2:rxe1:1", None)], ok_except("down", "n2:rxe1:1"))
        link = probe.report.links["n2:rxe1:1"]
        self.assertEqual((link["tx_gbps"], link["rx_gbps"]), (None, None))

    def test_loss_between_only_two_nodes_names_both_ends(self):
        # Only one flow of the survey crosses it, and 1% of so few packets can be none.
        self.lab.fault("loss", "n1:rxe0:1", "tx", 0.04)
        probe = self.probe(nodes=NODES[:2])

        ends = ("n0:rxe0:1", "n1:rxe0:1")
        statuses = all_ok(NODES[:2]) | dict.fromkeys(ends, "suspect")
        self.assert_outcome(probe, "fault", [Blame("lossy", "path", "fault", ends, "tx")], statuses)
        self.assertEqual(probe.report.findings[0]["links"][0], "n1:rxe0:1", "the sender comes first")


class WideFault(LabCase):
    def test_slow_rail_is_one_finding(self):
        self.lab.fault("slow-rail", 1, 0.7)
        probe = self.probe()

        victims = [f"{node}:rxe1:1" for node in NODES]
        blame = Blame("slow", "rail", "fault", direction="both")
        self.assert_outcome(probe, "fault", [blame], ok_except("affected", *victims))

    def test_every_link_30_percent_below_the_baseline_is_one_finding(self):
        good = self.probe()
        self.assert_healthy(good)
        approval = run_on_host("baseline", good.run_folder, "--out", self.folder / "baseline.json")
        self.assertEqual(approval.returncode, 0, approval.stderr)
        # Only the first rank needs the input files, so this one goes where no other node sees it.
        self.lab.run("exec", "n0", "cp", self.folder / "baseline.json", "/run/tmp/baseline.json")
        self.lab.fault("slow-all", 0.7)
        probe = self.probe("--baseline", "/run/tmp/baseline.json")

        blame = Blame("slow", "fabric", "fault", direction="both")
        self.assert_outcome(probe, "fault", [blame], ok_except("affected", *links_of()))


class Configuration(LabCase):
    """Each is named for what it is, and no cable is blamed."""

    def test_small_mtu_on_the_path(self):
        self.lab.fault("mtu", "n1:rxe1:1", 1500)
        probe = self.probe()

        blame = link_fault("mtu-mismatch", "n1:rxe1:1", "both")
        self.assert_outcome(probe, "fault", [blame], ok_except("affected", "n1:rxe1:1"))
        self.assertEqual(probe.report.findings[0]["class"], "config")

    def test_low_memlock(self):
        self.lab.fault("memlock", "n2")
        probe = self.probe()

        statuses = ok_except("affected", *links_of(["n2"]))
        self.assert_outcome(probe, "incomplete", [Blame("memlock", "node", "suspect")], statuses)
        finding = probe.report.findings[0]
        self.assertEqual((finding["hosts"], finding["class"]), (["n2"], "config"))

    def test_missing_adapter(self):
        self.lab.fault("missing", "n3:rxe0:1")
        probe = self.probe()

        statuses = all_ok()
        del statuses["n3:rxe0:1"]
        self.assert_outcome(probe, "fault", [Blame("missing-device", "node", "fault")], statuses)
        self.assertEqual(probe.report.findings[0]["hosts"], ["n3"])
