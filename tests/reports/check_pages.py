"""The pages in a real browser, the metrics under promtool, and history over saved runs.

Usage: check_pages.py FABRIC_PROBE [unittest arguments]
"""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import jsonschema
from browser import Browser

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(sys.argv.pop(1)).resolve()
LOSSY = {"kind": "loss", "link": "n5:mlx5_1:1", "direction": "tx", "value": 0.0001}
HOSTILE = ['</script><script>window.hacked=1</script>', '<img/src=x/onerror=window.hacked=1>', '<!--<script>',
           'q"uo\\te}', "__proto__", "\u202eevil\x1b[31m", "n\u00f8de"]


class ProgramCase(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def program(self, *arguments):
        places = {name: str(self.folder) for name in ("HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME")}
        return subprocess.run([PROGRAM, *map(str, arguments)], cwd=self.folder, env={**os.environ, **places},
                              capture_output=True, text=True, check=False)

    def simulate(self, *faults, out="run", flags=(), **fields):
        scenario = {"nodes": 12, "rails": 2, "nodes_per_leaf": 4, **fields, "faults": faults}
        (self.folder / "scenario.json").write_text(json.dumps(scenario))
        outcome = self.program("--per-link", "--simulate", "scenario.json", "--out", out, *flags)
        self.assertIn(outcome.returncode, range(4), outcome.stderr)
        return self.folder / out

    def rename_hosts(self, run):
        text = (run / "record.jsonl").read_text()
        for number, name in enumerate(HOSTILE):
            text = text.replace(f'"n{5 + number}"', json.dumps(name))
        (run / "record.jsonl").write_text(text)

    def printed(self, name, *arguments):
        (self.folder / name).write_text(self.program(*arguments).stdout)
        return self.folder / name


class PageCase(ProgramCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def tearDown(self):
        self.assertEqual(self.browser.complaints(), [])
        self.assertEqual(len(self.browser.events("Network.requestWillBeSent")), 1, "only the file itself is loaded")

    def open_run(self, *faults, **fields):
        self.browser.open(self.simulate(*faults, **fields) / "report.html")

    def text(self, selector):
        return " ".join(self.browser.texts(selector))


class Page(PageCase):
    def test_healthy_run_says_it_is_simulated_and_marks_nothing(self):
        self.open_run()
        self.assertIn("healthy all 24 links ok", self.text("h1"))
        self.assertIn("Simulated", self.text(".verdict"))
        self.assertEqual(self.browser.texts(".marked"), [])
        self.assertEqual(len(self.browser.texts("#links tbody tr")), 24)

    def test_lossy_link_shows_its_cable_its_counters_and_a_row_of_the_matrix(self):
        self.open_run(LOSSY)
        self.assertIn("n5:mlx5_1:1", self.text(".finding .place"))
        self.assertEqual(set(self.browser.texts(".marked span")), {"port or cable"})
        self.assertIn("! packet_seq_err", self.text("#link"))
        self.assertGreaterEqual(len(self.browser.texts("#link .halves button.link")), 3)
        self.browser.focus("#pairs canvas")
        self.browser.press("ArrowRight")
        self.assertRegex(self.text("#pairs .readout"), r"^n5:mlx5_1:1 → n6:mlx5_1:1.* [1-9][\d,.]+ retries/s")
        self.browser.press("ArrowLeft", "ArrowUp")
        self.assertRegex(self.text("#pairs .readout"), r"^n4:mlx5_1:1 → n5:mlx5_1:1")
        self.assertTrue(self.browser.call("Page.printToPDF")["data"].startswith("JVBER"))

    def test_check_after_repair_stands_under_the_verdict(self):
        earlier = self.simulate(LOSSY, out="earlier")
        self.open_run(flags=("--link", LOSSY["link"], "--since", earlier))
        self.assertIn("n5:mlx5_1:1: fixed (was lossy at ", self.text("#repairs"))

    def test_each_kind_of_fault_marks_its_own_hop(self):
        for fault, marked in [({"kind": "switch", "switch": "leaf1-1", "value": 0.5}, r"^(Switch ?)+$"),
                              ({"kind": "pcie-width", "link": "n5:mlx5_1:1", "hop": "adapter"}, r"^(32 GT/s x8 ?)+$"),
                              ({"kind": "gpu-path", "link": "n5:mlx5_1:1", "value": 0.5}, r"x16 PCIe switch$")]:
            with self.subTest(fault["kind"]):
                self.open_run(fault, out=fault["kind"])
                self.assertRegex(self.text(".marked b"), marked)

    def test_keyboard_opens_sorts_and_filters_links(self):
        self.open_run(LOSSY)
        self.browser.focus("#heat-map canvas")
        self.browser.press("ArrowRight", "ArrowUp", "Enter")
        self.assertEqual(self.text("#link .place"), "n6:mlx5_0:1")
        self.browser.focus("#links th button")
        self.browser.press("Enter", "Enter")
        self.assertEqual(self.browser.texts("#links tbody button")[0], "n11:mlx5_1:1")
        self.browser.focus("#links input")
        self.browser.call("Input.insertText", text="N5:")
        self.assertEqual(self.browser.texts("#links tbody button"), ["n5:mlx5_1:1", "n5:mlx5_0:1"])

    def test_large_rail_keeps_few_rows_and_zooms_in(self):
        self.browser.open(self.simulate(nodes=300, rails=1, gpus=False) / "report.html", "#link=n250:mlx5_0:1")
        self.assertEqual(self.text("#link .place"), "n250:mlx5_0:1")
        self.assertEqual(self.text("#links .pager span"), "1–25 of 300 links")
        self.assertIn("worst pair of 3 by 3", self.text("#pairs"))
        self.browser.focus("#pairs canvas")
        self.browser.press("Enter")
        self.assertRegex(self.text("#pairs .aside"), r"Showing the links around n2(49|5\d)")

    def test_hostile_host_names_stay_text(self):
        self.rename_hosts(self.simulate(LOSSY))
        for name, command in [("run.html", ["report", "run"]), ("history.html", ["history", "."])]:
            with self.subTest(name):
                self.browser.open(self.printed(name, *command, "--format", "html"))
                self.assertEqual(self.text("#link .place"), HOSTILE[0] + ":mlx5_1:1")
                self.assertIsNone(self.browser.value("window.hacked"))
                self.assertEqual(self.browser.value("[document.scripts.length, document.images.length]"), [2, 0])
                self.assertNotRegex(self.text("main"), "[\u202e\x1b]")

    def test_run_that_measured_nothing_still_has_a_page(self):
        self.open_run({"kind": "memlock", "all": True})
        self.assertIn("incomplete", self.text("h1"))
        self.assertNotIn("✓ok", self.text("#links tbody"))

    def test_imported_pairs_have_a_matrix_and_no_path(self):
        rows = [f"h{a},h{b},{200 if a == 2 else 390}" for a in range(6) for b in range(6) if a != b]
        (self.folder / "pairs.csv").write_text("\n".join(["src,dst,gbps", *rows]))
        self.browser.open(self.printed("pairs.html", "report", "--pairs", "pairs.csv", "--format", "html"))
        self.assertEqual(self.text("#link .place"), "h2")
        self.assertEqual([len(self.browser.texts(part)) for part in ("#pairs canvas", ".path")], [1, 0])

    def test_history_charts_the_decaying_link(self):
        for night in range(8):
            self.simulate({"kind": "slow", "link": "n5:mlx5_1:1", "value": 0.975 if night > 3 else 1},
                          out=f"runs/{night}", seed=night + 1, noise=0.001)
        self.browser.open(self.printed("history.html", "history", "runs", "--format", "html"))
        self.assertRegex(self.text("#link h3"), "n5:mlx5_1:1.*decaying")
        self.assertEqual([len(self.browser.texts(part)) for part in ("#link canvas", "#runs tbody tr")], [1, 8])


class Metrics(ProgramCase):
    def checked(self, file):
        outcome = subprocess.run(["promtool", "check", "metrics"], input=file.read_text(), capture_output=True,
                                 text=True, check=False)
        self.assertEqual(outcome.returncode, 0, outcome.stdout + outcome.stderr)
        samples = [line.rsplit(" ", 1) for line in file.read_text().splitlines() if not line.startswith("#")]
        self.assertEqual(len(dict(samples)), len(samples), "a series is repeated")
        return {series: float(value) for series, value in samples}

    def test_figures_are_in_base_units_and_unmeasured_ones_have_no_sample(self):
        run = self.simulate(LOSSY, {"kind": "down", "link": "n2:mlx5_0:1"})
        samples = self.checked(run / "metrics.prom")
        self.assertTrue(all('source="simulated",profile="prejob"' in series for series in samples))
        link = next(link for link in json.loads((run / "result.json").read_text())["links"] if link["id"] == LOSSY["link"])
        own = {series.split("{")[0]: value for series, value in samples.items() if LOSSY["link"] in series}
        self.assertAlmostEqual(own["fabric_probe_link_transmit_bytes_per_second"] * 8e-9, link["tx_gbps"], 2)
        self.assertAlmostEqual(own["fabric_probe_link_median_latency_seconds"] * 1e6, link["latency_us"]["p50"], 3)
        self.assertEqual(own["fabric_probe_finding"], 1)
        self.assertEqual([series for series in samples if "n2:mlx5_0:1" in series and "transmit" in series], [])

    def test_alert_rules_name_only_metrics_that_exist(self):
        written = {series.split("{")[0] for series in self.checked(self.simulate(LOSSY) / "metrics.prom")}
        fleet = self.printed("history.prom", "history", ".", "--format", "prometheus")
        written |= {series.split("{")[0] for series in self.checked(fleet)}
        used = set(re.findall(r"fabric_probe_\w+", (ROOT / "configs/prometheus/alerts.yml").read_text()))
        self.assertLessEqual(used, written)

    def test_hostile_names_are_escaped(self):
        self.rename_hosts(self.simulate(LOSSY))
        samples = self.checked(self.printed("hostile.prom", "report", "run", "--format", "prometheus"))
        self.assertTrue(any(r'host="q\"uo\\te}"' in series for series in samples))

    def test_folder_gets_a_file_for_each_profile(self):
        (self.folder / "textfile").mkdir()
        for profile in ("prejob", "nightly"):
            run = self.simulate(flags=["--profile", profile, "--metrics", "textfile"], nodes=4)
            self.assertEqual((self.folder / f"textfile/fabric-probe-{profile}-simulated.prom").read_text(),
                             (run / "metrics.prom").read_text())
        self.assertEqual(len(list((self.folder / "textfile").iterdir())), 2)

    def test_simulation_leaves_the_configured_file_alone(self):
        (self.folder / "site.conf").write_text("[probe]\nmetrics = real.prom\n")
        self.simulate(flags=["--config", "site.conf"])
        self.assertFalse((self.folder / "real.prom").exists())

    def test_unwritable_file_costs_a_warning_and_not_the_verdict(self):
        self.simulate()
        outcome = self.program("--per-link", "--simulate", "scenario.json", "--metrics", "absent/x.prom")
        self.assertEqual(outcome.returncode, 0)
        self.assertIn("cannot save the metrics in absent/x.prom", outcome.stderr)

    def test_run_that_never_starts_leaves_no_stale_page_or_metrics(self):
        run = self.simulate()
        self.assertEqual(self.program("--per-link", "--simulate", "absent.json", "--out", run).returncode, 64)
        self.assertEqual([file.name for file in run.iterdir()], ["record.jsonl"])


class History(ProgramCase):
    def history(self, *flags):
        outcome = self.program("history", "runs", "--format", "json", *flags)
        self.assertIn(outcome.returncode, range(4), outcome.stderr)
        report = json.loads(outcome.stdout)
        jsonschema.validate(report, json.loads((ROOT / "docs/result.schema.json").read_text()))
        return report

    def test_link_that_loses_a_little_each_night_is_flagged_early_and_no_steady_one_is(self):
        flagged_at = []
        for night in range(30):
            left = 0.997 ** night
            self.simulate({"kind": "slow", "link": "n5:mlx5_1:1", "direction": "rx", "value": left},
                          out=f"runs/{night}", seed=100 + night, gpus=False, nodes=8)
            report = json.loads(self.program("history", "runs", "--format", "json").stdout)
            decaying = [trend["id"] for trend in report["history"]["trends"] if trend["trend"] == "decaying"]
            problems = [(finding["links"], finding["direction"]) for finding in report["findings"] if finding["severity"] != "note"]
            self.assertIn(decaying, [[], ["n5:mlx5_1:1"]])
            self.assertIn(problems, [[], [(["n5:mlx5_1:1"], "rx")]])
            flagged_at += [1 - left] if decaying and problems else []
        self.assertLess(flagged_at[0], 0.05)
        self.assertEqual(flagged_at[-1], 1 - left)
        rows = list(csv.DictReader(self.program("history", "runs", "--format", "csv").stdout.splitlines()))
        self.assertEqual([row["trend"] for row in rows], ["decaying"] + ["steady"] * 15)
        self.assertEqual(len(self.history()["history"]["runs"]), 30)

    def test_findings_are_new_cleared_or_unchecked(self):
        self.simulate(LOSSY, {**LOSSY, "link": "n10:mlx5_0:1"}, out="runs/a")
        self.simulate({"kind": "down", "link": "n2:mlx5_0:1"}, out="runs/b", nodes=8)
        news = {change["links"][0]: change["news"] for change in self.history()["history"]["since_last_run"]}
        self.assertEqual(news, {"n2:mlx5_0:1": "new", "n5:mlx5_1:1": "cleared", "n10:mlx5_0:1": "unchecked"})
        table = self.program("history", "runs")
        self.assertEqual(table.returncode, 2)
        self.assertRegex(table.stdout, r"(?s)^FAULT[^\n]*\[simulated\].*cleared +fault +lossy +n5:mlx5_1:1")

    def test_firmware_change_that_came_with_a_loss_is_named(self):
        self.simulate(out="runs/a", noise=0.001)
        self.simulate({"kind": "drift", "host": "n3", "name": "firmware"}, {"kind": "slow", "host": "n3", "value": 0.9},
                      out="runs/b", noise=0.001)
        [change] = self.history()["history"]["version_changes"]
        self.assertEqual((change["hosts"], change["rate_moved"], change["newly_blamed"]), (["n3"], True, 2))

    def test_runs_with_other_settings_and_copies_are_not_mixed_in(self):
        self.simulate(out="runs/nightly", flags=["--profile", "nightly"], nodes=4)
        self.simulate(out="runs/small", flags=["--size", "4096"], nodes=4)
        shutil.copytree(self.simulate(out="runs/plain", nodes=4), self.folder / "runs/plain-copy")
        self.assertEqual([run["name"] for run in self.history()["history"]["runs"]], ["nightly", "small", "plain"])
        self.assertIn("the rates of 1 run", [gap["what"] for gap in self.history()["not_covered"]])
        self.assertEqual([run["name"] for run in self.history("--profile", "nightly")["history"]["runs"]], ["nightly"])

    def test_damaged_runs_are_skipped_with_a_warning(self):
        damage = {"empty": lambda text: "", "garbled": lambda text: text.replace('"kind":"link"', "###", 1),
                  "torn": lambda text: text[:len(text) // 2]}
        self.simulate(out="runs/good")
        for name, spoil in damage.items():
            journal = self.simulate(out=f"runs/{name}") / "record.jsonl"
            journal.write_text(spoil(journal.read_text()))
        outcome = self.program("history", "runs")
        self.assertEqual(outcome.returncode, 0)
        self.assertEqual(sorted(re.findall(r"run (\w+) is skipped", outcome.stderr)), sorted(damage))

    def test_newer_format_is_refused_by_name(self):
        self.simulate(out="runs/old")
        journal = self.simulate(out="runs/new") / "record.jsonl"
        journal.write_text(re.sub(r'"version": ?1', '"version":7', journal.read_text(), count=1))
        outcome = self.program("history", "runs")
        self.assertEqual(outcome.returncode, 64)
        self.assertRegex(outcome.stderr, "new/record.jsonl.*version 7")

    def test_folder_without_runs_is_refused(self):
        self.simulate()
        for folder, cause in [("absent", "cannot be read"), ("run", "is one run"), ("scenario.json", "cannot be read")]:
            outcome = self.program("history", folder)
            self.assertEqual(outcome.returncode, 64)
            self.assertIn(cause, outcome.stderr)


if __name__ == "__main__":
    unittest.main()
