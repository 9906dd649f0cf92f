"""`fabric-probe local` as a user runs it: on sysfs trees of our own, and on captured ones."""

import fcntl
import json
import os
import unittest
from concurrent.futures import ThreadPoolExecutor

import jsonschema

from workplace import PROGRAM, ROOT, ScratchCase, run, write, write_sysfs

CAPTURED = ROOT.parent / "shared/data/sysfs"
VALIDATOR = jsonschema.Draft202012Validator(json.loads((ROOT / "docs/result.schema.json").read_text()))


class Local(ScratchCase):
    def setUp(self):
        super().setUp()
        self.tree = write_sysfs(self.folder / "sys")
        self.environment["FABRIC_PROBE_HOST"] = "n1"

    def local(self, *options, tree=None):
        return run(PROGRAM, "local", "--sysfs", tree or self.tree, *options, env=self.environment)

    def judge(self, *options, tree=None):
        """The exit code, the codes of all findings but notes, and the result."""
        outcome = self.local("--format", "json", *options, tree=tree)
        result = json.loads(outcome.stdout)
        VALIDATOR.validate(result)
        return outcome.returncode, [item["code"] for item in result["findings"] if item["severity"] != "note"], result

    def flap(self):
        write(self.tree / "class/infiniband/mlx5_1/ports/1/counters/link_downed", "1\n")

    def state_file(self):
        (file,) = self.folder.glob(".local/state/fabric-probe/local/*.json")
        return file

    def test_a_healthy_node_has_no_figures_and_says_so(self):
        code, findings, result = self.judge()
        self.assertEqual((code, findings), (0, []))
        self.assertEqual({(link["status"], link["tx_gbps"]) for link in result["links"]}, {("ok", None)})
        self.assertRegex(self.local().stdout, "^HEALTHY.*no traffic")

    def test_a_flap_is_remembered_until_forgotten_and_only_on_its_own_node(self):
        self.local()
        self.flap()
        self.assertEqual(self.judge()[:2], (1, ["flapping"]))
        self.environment["FABRIC_PROBE_HOST"] = "n2"
        self.assertEqual(self.judge()[:2], (0, []))
        self.environment["FABRIC_PROBE_HOST"] = "n1"
        self.assertEqual(self.judge()[:2], (1, ["flapping"]))
        self.assertEqual(self.judge("--forget")[:2], (0, []))
        self.assertEqual(self.judge()[:2], (0, []))

    def test_calls_at_once_count_a_flap_once(self):
        self.local()
        self.flap()
        with ThreadPoolExecutor(6) as pool:
            self.assertEqual(list(pool.map(lambda _: self.local().returncode, range(6))), [1] * 6)
        self.assertEqual([event["count"] for event in json.loads(self.state_file().read_text())["events"]], [1])

    def test_a_stuck_call_does_not_hold_up_the_next(self):
        self.local()
        with open(f"{self.state_file()}.lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            outcome = self.local()
        self.assertEqual(outcome.returncode, 0)
        self.assertIn("another check", outcome.stderr)

    def test_a_damaged_or_newer_state_costs_one_warning(self):
        self.local()
        whole = self.state_file().read_text()
        for text in ["", whole[:60], "[]", whole.replace('"version": 1', '"version": 9')]:
            with self.subTest(text):
                write(self.state_file(), text)
                outcome = self.local()
                self.assertEqual(outcome.returncode, 0)
                self.assertIn(self.state_file().name, outcome.stderr)
                self.assertEqual(self.local().stderr, "")

    def test_an_unwritable_state_costs_a_warning(self):
        outcome = self.local("--state", write(self.folder / "file", "") / "below")
        self.assertEqual(outcome.returncode, 0)
        self.assertIn("not kept", outcome.stderr)

    def test_no_rdma_device_is_incomplete_unless_some_are_expected(self):
        empty = write(self.folder / "empty/class/placeholder", "").parents[1]
        self.assertEqual(self.judge(tree=empty)[:2], (3, []))
        self.assertEqual(self.judge("--expect-ports", "2", tree=empty)[:2], (2, ["missing-device"]))

    def test_bad_usage_is_refused(self):
        self.assertEqual(self.local(tree=self.folder / "absent").returncode, 64)
        for options in (["--baseline", "absent"], ["--slurm", "reboot"], ["--slurm", "drain", "--format", "json"]):
            outcome = self.local(*options)
            self.assertEqual((outcome.returncode, outcome.stdout), (64, ""), options)

    def test_gpudirect_needs_the_open_module_or_peermem(self):
        def add_function(address, kind, vendor):
            folder = self.tree / "devices/pci0000:00" / address
            for name, text in {"class": kind, "vendor": vendor, "device": "0x1021"}.items():
                write(folder / name, text)
            (self.tree / "bus/pci/devices").mkdir(parents=True, exist_ok=True)
            (self.tree / "bus/pci/devices" / address).symlink_to(folder)
            return folder

        add_function("0000:00:01.0", "0x030200", "0x10de")
        for number in (0, 1):
            function = add_function(f"0000:00:0{number + 2}.0", "0x020700", "0x15b3")
            (self.tree / f"class/infiniband/mlx5_{number}/device").symlink_to(function)
        self.assertEqual(self.judge()[:2], (0, []))  # no driver, so nothing is known
        write(self.tree / "module/nvidia/taint", "POE\n")
        code, findings, result = self.judge()
        self.assertEqual((code, findings), (1, ["gpudirect-unavailable"]))
        self.assertRegex(result["findings"][0]["evidence"][-1], "dma-buf: .*proprietary.*peermem: ")
        if tuple(map(int, os.uname().release.split(".")[:2])) >= (5, 12):
            write(self.tree / "module/nvidia/taint", "OE\n")
            self.assertEqual(self.judge()[:2], (0, []))
        write(self.tree / "module/nvidia/taint", "POE\n")
        write(self.tree / "module/nvidia_peermem/version", "570.86\n")
        self.assertEqual(self.judge()[:2], (0, []))

    @unittest.skipUnless(CAPTURED.is_dir(), "the captured sysfs trees are not beside this checkout")
    def test_captured_trees_raise_no_alarm_whatever_their_totals(self):
        for name in ("gpud-h100", "procfs", "node_exporter"):
            for call in ("first", "second"):
                with self.subTest(name, call=call):
                    self.assertEqual(self.judge(tree=CAPTURED / name)[1], [])

    @unittest.skipUnless(CAPTURED.is_dir(), "the captured sysfs trees are not beside this checkout")
    def test_captured_dgx_faults_are_named(self):
        answers = {"good": [], "ib_intf_bad_rate": ["low-rate"], "stuck_ib_intf": ["down", "down"]}
        for name, expected in answers.items():
            with self.subTest(name):
                tree = self.folder / name
                for path, text in json.loads((CAPTURED / f"gcm-dgx-a100/learn_{name}.json").read_text()).items():
                    if path.startswith("/sys/") and isinstance(text, str):
                        write(tree / path.removeprefix("/sys/"), text)
                self.assertEqual(self.judge("--expect-gbps", "200", "--expect-ports", "8", tree=tree)[1], expected)


if __name__ == "__main__":
    unittest.main()
