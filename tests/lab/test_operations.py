"""The passive check on real Soft-RoCE counters, and the packaged program under mpirun."""

import json
import subprocess

from case import LabCase, all_ok
from lab import wait_until
from probe import PROGRAM, Launch, Report


class Operations(LabCase):
    def local(self, node):
        outcome = self.lab.attempt("exec", node, PROGRAM, "local", "--state", self.folder, "--format", "json")
        report = Report(json.loads(outcome.stdout))
        self.assert_valid(report)
        return report

    def test_local_sends_nothing_and_sees_a_flap_since_its_last_call(self):
        self.lab.watch_rails()
        self.assertEqual(self.local("n1").statuses, all_ok(["n1"]))
        self.assertEqual(self.lab.take_packet_counts(), {"rdma": 0, "control": 0})

        self.lab.fault("flap", "n1:rxe0:1")
        self.assertTrue(wait_until(lambda: self.local("n1").findings, 30))
        self.assertEqual(self.local("n1").blames, [("flapping", "link", "suspect", ("n1:rxe0:1",), None)])

    def test_the_debs_program_probes_under_mpirun(self):
        config = PROGRAM.parents[1] / "CPackConfig.cmake"
        if not config.exists():
            self.skipTest("FABRIC_PROBE_BIN is not in a build folder")
        subprocess.run(["cpack", "--config", config, "-B", self.folder], check=True, capture_output=True)
        (deb,) = self.folder.glob("*.deb")
        subprocess.run(["dpkg-deb", "--extract", deb, self.folder / "deb"], check=True)

        outcome = self.lab.attempt(
            *Launch().arguments(),
            *("-x", f"XDG_STATE_HOME={self.folder}/state", "-x", f"XDG_CONFIG_HOME={self.folder}/config"),
            *(self.folder / "deb/usr/bin/fabric-probe", "--per-link", "--format", "json"),
        )

        self.assertEqual(outcome.returncode, 0, outcome.stdout + outcome.stderr)
        self.assertEqual(Report(json.loads(outcome.stdout)).statuses, all_ok())
