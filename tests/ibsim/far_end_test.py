"""far_end_test.py BIN: the far end of a link, on ibsim with a real OpenSM."""

import json
import re
import subprocess

from ibsim import LIMIT_S, Ibsim, built, main

LINK = "n1:mlx5_0:1"
LOSS = [{"kind": "loss", "link": LINK, "direction": "tx", "value": 0.001}]
FABRIC = """\
Switch 16 "leaf1"
[2] "n0"[1]
[13] "n1"[1]
[16] "leaf2"[16]

Switch 16 "leaf2"
[5] "n2"[1]
[16] "leaf1"[16]

Hca 1 "n0"
[1] "leaf1"[2]

Hca 1 "n1"
[1] "leaf1"[13]

Hca 1 "n2"
[1] "leaf2"[5]
"""


class FarEnd(Ibsim):
    fabric = FABRIC

    def probe(self, host, faults, meanwhile):
        """The table and the JSON of a run in which `meanwhile` happens between the two readings."""
        journal = self.folder / "record.jsonl"
        scenario = json.dumps({"nodes": 4, "rails": 1, "faults": faults})
        options = {"env": self.attached_to(host), "cwd": self.folder, "text": True}
        command = [built("ibsim_probe"), scenario, host, journal]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as run:
            self.assertEqual(run.stdout.readline(), "opened\n")
            meanwhile()
            run.communicate("\n", timeout=LIMIT_S)
        self.assertEqual(run.returncode, 0)
        report = json.loads(self.program("report", journal, "--format", "json").stdout)
        return " ".join(self.program("report", journal).stdout.split()), report

    def test_errors_planted_at_the_switch_are_in_the_evidence_and_are_not_reset(self):
        def damage():
            self.plant('"leaf1"[13]', 22)
            self.plant('"leaf1"[2]', 900)

        self.plant('"leaf1"[13]', 5)
        table, report = self.probe("n1", LOSS, damage)

        self.assertIn(f"{LINK} leaf1:p13 ", table)
        (finding,) = report["findings"]
        self.assertEqual((finding["code"], finding["links"], finding["direction"]), ("lossy", [LINK], "tx"))
        self.assertRegex("\n".join(finding["evidence"]), r"leaf1:p13, counted symbol_error \+17 during the run")
        lid = re.search(r'"leaf1" base port 0 lid (\d+)', self.client("n0", "ibnetdiscover"))[1]
        self.assertRegex(self.client("n0", "perfquery", lid, "13"), r"SymbolErrorCounter:\.+22\n")

    def test_a_clean_port_on_another_leaf_is_named_and_not_accused(self):
        _, report = self.probe("n2", [], lambda: self.plant('"leaf2"[16]', 40))

        self.assertEqual((report["verdict"], report["findings"]), ("healthy", []))
        self.assertEqual([link["switch_port"] for link in report["links"]], [None, None, "leaf2:p5", None])

    def test_a_switch_that_falls_silent_is_not_covered_and_fails_nothing(self):
        self.addCleanup(self.console, 'Error "leaf2" 0')
        table, report = self.probe("n2", [], lambda: self.console('Error "leaf2" 100'))

        self.assertEqual(report["verdict"], "healthy")
        self.assertRegex(table, "switch-side counters of mlx5_0:1 .* the switch did not answer")

    def test_every_layout_of_the_real_ibnetdiscover_gives_the_same_cables(self):
        (self.folder / "sys/class").mkdir(parents=True)
        for flags in ([], ["--ports"], ["--full"], ["--grouping"]):
            with self.subTest(flags):
                file = self.folder / "map.txt"
                file.write_text(self.client("n0", "ibnetdiscover", *flags))
                done = self.program("topology", "--sysfs", self.folder / "sys", "--fabric-map", file, "--format", "json")

                cables = json.loads(done.stdout)["cables"]
                found = sorted((cable["host"], cable["switch"], cable["switch_port"]) for cable in cables)
                self.assertEqual(found, [("n0", "leaf1", 2), ("n1", "leaf1", 13), ("n2", "leaf2", 5)])
                own_guid = self.client("n1", "ibstat", "--port_list").strip()
                self.assertIn((own_guid, 13), [(cable["port_guid"], cable["switch_port"]) for cable in cables])


if __name__ == "__main__":
    main()
