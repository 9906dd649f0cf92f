"""What all lab tests share: the lab, a folder for each test, and assertions on a verdict."""

import json
import shutil
import signal
import tempfile
import unittest
from pathlib import Path

import jsonschema

from lab import FLAT, NODES, Lab, links_of
from probe import ROOT, Launch, Probe

SCHEMA = ROOT / "docs/result.schema.json"
EXIT_CODES = {"healthy": 0, "suspect": 1, "fault": 2, "incomplete": 3}


class LabCase(unittest.TestCase):
    """Expects a lab of its shape, which run_tests.py provides, and leaves it healed."""

    shape = FLAT
    lab = Lab()
    maxDiff = None

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix=self._testMethodName + "-", dir=self.lab.shared))
        self.addCleanup(self.lab.heal)

    def run(self, result=None):
        def problems():
            return len(result.failures) + len(result.errors)

        before = problems()
        super().run(result)
        if not hasattr(self, "folder"):
            return result
        if problems() > before:
            kept = shutil.copytree(self.folder, tempfile.mkdtemp(prefix="fabric-probe-failed-"), dirs_exist_ok=True)
            print(f"the files of {self._testMethodName} are kept in {kept}", flush=True)
        shutil.rmtree(self.folder)
        return result

    def start(self, *options, **launch):
        probe = Probe(self.lab, self.folder, options, Launch(**{"nodes": self.shape.hosts, **launch}))
        self.addCleanup(probe.finish)
        self.addCleanup(probe.signal_launcher, signal.SIGTERM)
        return probe

    def start_and_await_flows(self, **launch):
        """Longer flows than usual leave a fault ample time to land before the last round."""
        probe = self.start("--duration", 1.5, **launch)
        probe.await_flows()
        return probe

    def probe(self, *options, **launch):
        return self.start(*options, **launch).finish()

    def assert_valid(self, report):
        jsonschema.validate(report.data, json.loads(SCHEMA.read_text()))
        self.assertEqual(report.data["source"], "measured")

    def assert_outcome(self, probe, verdict, blames, statuses):
        """The exit code and the verdict, every finding but the notes, and the status of every link."""
        report = probe.report
        self.assertEqual(report.blames, blames, probe.stdout)
        self.assertEqual(report.statuses, statuses, probe.stdout)
        self.assertEqual(report.data["verdict"], verdict, probe.stdout)
        self.assertEqual(probe.exit_code, EXIT_CODES[verdict], probe.stderr)
        self.assert_valid(report)

    def assert_healthy(self, probe, nodes=NODES):
        self.assert_outcome(probe, "healthy", [], all_ok(nodes))

    def assert_nothing_left(self, nodes=NODES):
        self.assertEqual(self.lab.leftovers(nodes), [])


def all_ok(nodes=NODES):
    return dict.fromkeys(links_of(nodes), "ok")


def ok_except(status, *links):
    return all_ok() | dict.fromkeys(links, status)
