"""switches_test.py BIN: `switches`, live and from the files that infiniband-diags writes, on ibsim with OpenSM."""

import json
import re
import signal
import subprocess
import sys
import unittest
from pathlib import Path

from ibsim import LIMIT_S, Ibsim, built, main

CAPTURED = Path(__file__).resolve().parents[3] / "shared/data/ibnetdiscover/ndr-dgx-topograph.txt"
HOSTS = {"n0": ("leaf1", 1), "n1": ("leaf1", 2), "n2": ("leaf2", 1), "n3": ("leaf3", 1)}
BAD = "leaf1:p6--spine:p2"


def three_leaves(narrow_cable=None):
    """Each leaf has two cables to the one spine, from its ports 5 and 6."""
    ports = {name: [] for name in ("leaf1", "leaf2", "leaf3", "spine", *HOSTS)}
    cables = [(host, 1, *place) for host, place in HOSTS.items()]
    cables += [(f"leaf{1 + index // 2}", 5 + index % 2, "spine", 1 + index) for index in range(6)]
    for one, port, other, other_port in cables:
        width = "\tw=1" if (one, port) == narrow_cable else "\tw=2"  # PortInfo's codes for 1X and 4X
        ports[one].append(f'[{port}] "{other}"[{other_port}]{width}\n')
        ports[other].append(f'[{other_port}] "{one}"[{port}]{width}\n')
    kinds = {name: "Hca 1" if name in HOSTS else "Switch 8" for name in ports}
    return "".join(f'{kinds[name]} "{name}"\n{"".join(lines)}\n' for name, lines in ports.items())


def problems(report):
    return [finding for finding in report["findings"] if finding["severity"] != "note"]


def ends(finding):
    return [(end["switch"], end["port"]) for end in finding["ends"]]


class Switches(Ibsim):
    def live(self, *arguments, meanwhile=lambda: None, interval="1"):
        """The JSON of a run in which `meanwhile` happens between the two readings."""
        command = [built("fabric-probe"), "switches", "--interval", interval, "--format", "json", *arguments]
        options = {"env": self.attached_to(self.manager), "cwd": self.folder, "text": True}
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options) as run:
            self.cost = next(line for line in run.stderr if "The first reading took" in line)
            run.send_signal(signal.SIGSTOP)  # so that a slow machine cannot let the interval run out
            try:
                meanwhile()
            finally:
                run.send_signal(signal.SIGCONT)
            return json.loads(run.communicate(timeout=LIMIT_S)[0])

    def saved(self, name, *command):
        """ibqueryerrors exits 1 where it finds errors."""
        options = {"env": self.attached_to(self.manager), "cwd": self.folder, "timeout": LIMIT_S}
        with (self.folder / name).open("w") as file:
            subprocess.run(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, check=False, **options)
        return self.folder / name

    def from_files(self, *arguments):
        done = self.program("switches", *arguments, "--format", "json")
        self.assertLess(done.returncode, 4, done.stderr)
        return json.loads(done.stdout)


class ParallelCables(Switches):
    fabric = three_leaves()

    def setUp(self):
        for port in ('"spine"[1]', '"spine"[2]', '"leaf2"[1]'):
            self.addCleanup(self.plant, port, 0)

    def assert_names_the_bad_cable(self, report):
        (finding,) = problems(report)
        self.assertEqual((finding["code"], finding["scope"], finding["part"]), ("lossy", "switch-link", BAD))
        self.assertEqual((ends(finding), finding["direction"]), ([("leaf1", 6), ("spine", 2)], "tx"))
        self.assertEqual((finding["links"], finding["hosts"]), ([], []))
        self.assertIn("symbol_error +400", " ".join(finding["evidence"]))
        self.assertIn("Disable the switch port leaf1:p6", finding["next_step"])

    def test_errors_that_grow_on_one_of_two_cables_are_named_and_no_counter_is_reset(self):
        self.plant('"spine"[1]', 9000)
        self.plant('"spine"[2]', 20)
        report = self.live(meanwhile=lambda: self.plant('"spine"[2]', 420))

        self.assert_names_the_bad_cable(report)
        self.assertEqual([link["id"] for link in report["switch_links"] if link["status"] != "ok"], [BAD])
        self.assertEqual((report["verdict"], len(report["switch_links"]), len(report["links"])), ("fault", 6, 4))
        lid = re.search(r'"spine" base port 0 lid (\d+)', self.client("n0", "ibnetdiscover"))[1]
        for port, count in (("1", 9000), ("2", 420)):
            self.assertRegex(self.client("n0", "perfquery", lid, port), rf"SymbolErrorCounter:\.+{count}\n")

    def test_the_same_is_named_from_the_files_of_ibqueryerrors(self):
        maps = [self.saved("discovered", "ibnetdiscover"), self.saved("links", "iblinkinfo")]
        maps += [self.saved("lines", "iblinkinfo", "--line")]
        self.plant('"spine"[1]', 9000)
        before = self.saved("before", "ibqueryerrors", "--skip-sl")
        self.plant('"spine"[2]', 400)
        after = self.saved("after", "ibqueryerrors", "--skip-sl")

        for fabric_map in maps:
            with self.subTest(fabric_map.name):
                report = self.from_files(after, "--before", before, "--fabric-map", fabric_map)
                self.assert_names_the_bad_cable(report)
                self.assertEqual([link["status"] for link in report["switch_links"]].count("ok"), 5)
        with_far_ends = self.saved("ports", "ibqueryerrors", "--skip-sl", "--report-port", "--data", "--details")
        self.assert_names_the_bad_cable(self.from_files(with_far_ends, "--before", before))
        alone = self.from_files(with_far_ends)
        self.assertEqual(problems(alone), [])
        self.assertCountEqual([finding["part"] for finding in alone["findings"]], ["leaf1:p5--spine:p1", BAD])

    def test_errors_on_a_hosts_cable_are_a_link_finding(self):
        (finding,) = problems(self.live(meanwhile=lambda: self.plant('"leaf2"[1]', 400)))

        self.assertEqual((finding["scope"], finding["hosts"], finding["direction"]), ("link", ["n2"], "tx"))

    def test_a_switch_that_falls_silent_is_not_covered(self):
        self.addCleanup(self.console, 'Error "leaf3" 0')
        report = self.live(meanwhile=lambda: self.console('Error "leaf3" 100 18'))  # for PortCounters only

        self.assertEqual((report["verdict"], problems(report)), ("incomplete", []))
        untested = [link["id"] for link in report["switch_links"] if link["status"] == "untested"]
        self.assertCountEqual(untested, ["leaf3:p5--spine:p5", "leaf3:p6--spine:p6"])

    def test_a_job_reads_only_its_own_ports_and_the_tables_agree_with_ibtracert(self):
        guids = {host: self.client(host, "ibstat", "--port_list").strip() for host in ("n0", "n2")}
        *switches, path = self.client("n0", built("ibsim_paths"), guids["n0"], guids["n2"]).splitlines()

        self.assertCountEqual(switches, ["leaf1 1 5 6", "leaf2 1 5 6", "spine 1 2 3 4"])
        lids = [re.search(r"Base lid: (\d+)", self.client(host, "ibstat"))[1] for host in guids]
        traced = re.findall(r"^\[(\d+)\] ->", self.client("n0", "ibtracert", *lids), re.MULTILINE)
        self.assertEqual((path.split(), len(traced)), (traced[1:], 4))


class ChangedCables(Switches):
    fabric = three_leaves(narrow_cable=("leaf1", 6))

    def test_a_lower_width_a_cable_that_is_down_and_one_that_differs_from_the_plan(self):
        for report in (self.live(interval="0"), self.from_files(self.saved("links", "iblinkinfo"))):
            (finding,) = problems(report)
            self.assertEqual((finding["code"], finding["part"]), ("low-rate", BAD))
            self.assertIn("(1X)", finding["summary"])

        plan = self.folder / "plan.csv"
        plan.write_text("switch,switch_port,peer_switch,peer_port,label\nleaf3,6,spine,6,U-6\nleaf2,5,spine,7,U-3\n")
        self.console('Unlink "leaf3"[6]')
        live = self.live("--fabric-map", plan, interval="0")
        for report in (live, self.from_files(self.saved("links", "iblinkinfo"), "--fabric-map", plan)):
            found = {finding["code"]: finding["part"] for finding in problems(report)}
            self.assertEqual(found, {"low-rate": BAD, "down": "leaf3:p6--spine:p6", "miscabled": "leaf2:p5--spine:p3"})


@unittest.skipUnless(CAPTURED.exists(), "the captured maps are not beside this checkout")
class CapturedFabric(Switches):
    manager = "H-e09d7303007a4bd8"
    limits = ("-N", "4096", "-S", "512", "-P", "40000")

    @classmethod
    def setUpClass(cls):
        cls.fabric = CAPTURED.read_text()
        super().setUpClass()

    def test_all_forty_switches_are_read(self):
        report = self.live(interval="0")

        print(self.cost, file=sys.stderr)
        self.assertEqual([link["status"] for link in report["switch_links"]], ["ok"] * 532)
        self.assertEqual(len({end["switch"] for link in report["switch_links"] for end in link["ends"]}), 40)
        self.assertEqual((report["verdict"], len(report["links"])), ("healthy", 542))


if __name__ == "__main__":
    main()
