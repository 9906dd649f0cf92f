"""The lab tool itself, checked with perftest and the kernel's own view, so that a passing test means something."""

import os
import signal
import subprocess
from pathlib import Path

from case import LabCase
from lab import SHAPED_GBPS, TOOL, Lab, wait_until
from perftest import TWO_SECONDS, Route, write_gbps


class Tool(LabCase):
    def test_slow_fault_acts_in_its_direction_only(self):
        self.lab.fault("slow", "n1:rxe0:1", "tx", 0.5)

        sent = write_gbps(self.lab, Route("n1", "n0", "rxe0"), *TWO_SECONDS)
        received = write_gbps(self.lab, Route("n0", "n1", "rxe0"), *TWO_SECONDS)

        self.assertAlmostEqual(sent / SHAPED_GBPS, 0.5, delta=0.1)
        self.assertAlmostEqual(received / SHAPED_GBPS, 1, delta=0.2)

    def test_heal_restores_a_node(self):
        view = "rdma link | cut -d ' ' -f 2-; ulimit -l; grep full-disk /proc/mounts; true"
        healthy = self.lab.shell("n3", view)
        for fault in ("down n3:rxe0", "rename n3:rxe0 x", "missing n3:rxe1", "memlock n3", "full-disk n3", "freeze n3"):
            self.lab.fault(*fault.split())
        self.assertIn("frozen", self.lab.attempt("exec", "n3", "true").stderr)

        self.lab.heal()

        self.assertEqual(self.lab.shell("n3", view), healthy)

    def test_mpirun_passes_on_arguments_streams_and_status(self):
        awkward = 'it\'s $HOME; "*"'
        script = 'echo "$1"; hostname >&2; exit 7'

        done = self.lab.attempt("mpirun", "--on", "n2", "--quiet", "sh", "-c", script, "sh", awkward)

        self.assertEqual((done.returncode, done.stdout, done.stderr), (7, awkward + "\n", "n2\n"))

    def test_guests_have_no_route_out(self):
        routes = subprocess.check_output(["ip", "-netns", self.lab.name, "route"], text=True)
        routes += self.lab.shell("n0", "ip route")

        self.assertEqual({line.split(".")[0] for line in routes.splitlines()}, {"10"}, routes)

    def test_bad_arguments_are_named(self):
        for arguments, named in (
            ("fault loss n9:rxe0:1 tx 0.01", "n9"),
            ("fault loss n1:rxe0:1 up 0.01", "up"),
            ("fault slow n1:rxe0:1 tx 85", "85"),
            ("fault down n1:rxe7:1", "rxe7"),
            ("fault melt n1", "melt"),
            ("fault down leaf0/0", "--leaves"),
            ("up --rate fast", "fast"),
            ("up --spines 2", "--leaves"),
            ("up --leaves 5 --nodes 4", "--nodes"),
        ):
            with self.subTest(arguments):
                done = self.lab.attempt(*arguments.split())
                self.assertEqual(done.returncode, 64)
                self.assertIn(named, done.stderr)

    def interrupt_a_second_lab(self, number):
        """Signals `up` once its first guest runs. Returns that lab, and the guest's entry in /proc."""
        lab = Lab(f"fabric-probe-{os.getpid()}")
        self.addCleanup(lab.run, "down")
        pid_file = lab.shared.parent / "n0.pid"
        command = [TOOL, "up", "--nodes", "2", "--rails", "1", "--leaves", "2"]
        with subprocess.Popen(command, env=lab.environment, stderr=subprocess.DEVNULL) as up:
            self.assertTrue(wait_until(lambda: pid_file.exists() and pid_file.read_text().endswith("\n"), 120))
            guest = Path("/proc", pid_file.read_text().strip())
            up.send_signal(number)
        return lab, guest

    def assert_gone(self, lab, guest):
        self.assertFalse(lab.shared.parent.exists())
        self.assertEqual([path for path in Path("/run/netns").iterdir() if path.stem == lab.name], [])
        self.assertFalse((guest / "exe").exists())

    def test_interrupted_up_leaves_nothing(self):
        self.assert_gone(*self.interrupt_a_second_lab(signal.SIGTERM))

    def test_down_clears_what_a_killed_up_left(self):
        lab, guest = self.interrupt_a_second_lab(signal.SIGKILL)
        self.assertTrue((guest / "exe").exists())

        lab.run("down")

        self.assert_gone(lab, guest)
