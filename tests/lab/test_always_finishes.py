"""Whatever breaks in mid-run, a report is left that names what was lost and blames no link for a dead peer."""

import signal

from case import LabCase, all_ok, ok_except
from lab import COMMAND_LIMIT_S, NODES, links_of, wait_until
from probe import Blame, link_fault

NODE_LOST = Blame("node-lost", "node", "suspect")
KILLED = 128 + signal.SIGKILL
# Open MPI waits for a frozen rank until its own time-out, which must be sat out to see the exit code.
STUCK_LAUNCHER_S = 45


def without(node):
    return [other for other in NODES if other != node]


class BrokenPort(LabCase):
    def test_black_holed_port(self):
        self.lab.fault("blackhole", "n1:rxe0:1")
        probe = self.probe()

        blame = link_fault("unreachable", "n1:rxe0:1", "both")
        self.assert_outcome(probe, "fault", [blame], ok_except("down", "n1:rxe0:1"))
        self.assert_nothing_left()

    def test_flap_in_mid_flow(self):
        probe = self.start_and_await_flows()
        self.lab.fault("flap", "n2:rxe0:1")
        probe.finish()

        blame = link_fault("flapping", "n2:rxe0:1", None)
        self.assert_outcome(probe, "fault", [blame], ok_except("degraded", "n2:rxe0:1"))
        self.assert_nothing_left()


class LostPeer(LabCase):
    def assert_partial(self, report, blames):
        """Incomplete, with what was measured kept and no link accused."""
        self.assertEqual(report.blames, blames)
        self.assertEqual(report.data["verdict"], "incomplete")
        self.assertEqual(sorted(report.links), links_of())
        self.assertLessEqual(set(report.statuses.values()), {"ok", "untested"})
        self.assertTrue(any(link["tx_gbps"] for link in report.links.values()))
        self.assert_valid(report)

    def assert_others_finished(self, report, lost):
        self.assert_partial(report, [NODE_LOST])
        self.assertEqual(report.findings[0]["hosts"], [lost])
        self.assertEqual({link: report.statuses[link] for link in links_of(without(lost))}, all_ok(without(lost)))

    def assert_interrupted_by(self, number):
        probe = self.start_and_await_flows()
        probe.signal_launcher(number)
        probe.finish()

        self.assert_partial(probe.report, [])
        self.assertNotEqual(probe.exit_code, 0)
        self.assert_nothing_left()

    def test_frozen_node(self):
        probe = self.start_and_await_flows(timeout_s=STUCK_LAUNCHER_S)
        self.lab.fault("freeze", "n2")
        probe.finish()

        self.assert_others_finished(probe.report, "n2")
        self.assertIn("INCOMPLETE", probe.stdout)
        self.assertEqual(probe.exit_code, 3, probe.stderr)
        self.assert_nothing_left(without("n2"))

    def test_killed_rank_ends_the_job(self):
        probe = self.start_and_await_flows()
        self.lab.fault("kill", "n2")
        probe.finish()

        self.assert_partial(probe.report, [NODE_LOST])
        self.assertEqual(probe.report.findings[0]["hosts"], ["n2"])
        self.assertEqual(probe.exit_code, KILLED, probe.stderr)
        self.assert_nothing_left()

    def test_peer_that_died_with_its_queue_pairs_is_no_link_fault(self):
        probe = self.start_and_await_flows(mpirun_options=["--enable-recovery"])
        self.lab.fault("kill", "n1")
        wait_until(lambda: probe.has_report or not probe.running, COMMAND_LIMIT_S)
        probe.signal_launcher(signal.SIGTERM)  # it would wait for the killed rank until its time-out
        probe.finish()

        self.assert_others_finished(probe.report, "n1")
        self.assert_nothing_left()

    def test_sigterm(self):
        self.assert_interrupted_by(signal.SIGTERM)

    def test_ctrl_c(self):
        self.assert_interrupted_by(signal.SIGINT)

    def test_journal_of_a_killed_first_rank_is_read_up_to_its_torn_line(self):
        probe = self.start_and_await_flows()
        self.lab.fault("kill", "n0")
        probe.finish()
        self.assertEqual(probe.exit_code, KILLED, probe.stderr)
        self.assertFalse(probe.has_report)
        # The kill seldom lands inside a write, so the tear is made here.
        journal = probe.run_folder / "record.jsonl"
        text = journal.read_bytes()
        journal.write_bytes(text + text.splitlines()[-1][:40])

        exit_code, report = probe.judge_again()

        self.assertEqual(exit_code, 3)
        self.assert_partial(report, [])
        self.assert_nothing_left()
