"""Mistakes are named once, however many ranks meet them, and a verdict survives a run folder that cannot be kept."""

import json

from case import LabCase, all_ok
from lab import NODES, links_of
from probe import Report

PAIR = NODES[:2]


class BadInput(LabCase):
    def assert_refused_once(self, named, *options):
        probe = self.probe(*options, nodes=PAIR, ranks_per_node=2)

        self.assertEqual(probe.exit_code, 64, probe.stderr)
        self.assertEqual(sum(named in line for line in probe.stderr.splitlines()), 1, probe.stderr)
        self.assertNotIn("link", probe.stdout)

    def assert_verdict_and_warning(self, folder):
        probe = self.probe("--out", folder, "--format", "json", nodes=PAIR)

        report = Report(json.loads(probe.stdout))
        self.assertEqual((probe.exit_code, report.data["verdict"], report.statuses), (0, "healthy", all_ok(PAIR)))
        self.assertIn(folder, probe.stderr)

    def test_unknown_flag(self):
        self.assert_refused_once("--no-such-flag", "--no-such-flag")

    def test_unknown_link(self):
        self.assert_refused_once("n9:rxe0:1", "--link", "n9:rxe0:1")

    def test_truncated_baseline(self):
        baseline = self.folder / "truncated.json"
        baseline.write_text('{"schema": 1,\n"links": [')

        self.assert_refused_once("truncated.json", "--baseline", baseline)

    def test_no_rdma_device_anywhere(self):
        for link in links_of(PAIR):
            self.lab.fault("missing", link)
        probe = self.probe(nodes=PAIR)

        self.assertEqual(probe.exit_code, 3, probe.stderr)
        self.assertRegex(probe.stdout + probe.stderr, r"(?i)no RDMA (device|port)")

    def test_read_only_run_folder(self):
        self.assert_verdict_and_warning("/usr/share/fabric-probe-run")

    def test_full_disk(self):
        self.lab.fault("full-disk", "n0")

        self.assert_verdict_and_warning("/run/full-disk/run")
