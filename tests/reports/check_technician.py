"""What a technician and an operator get from the built program: repair lists, tickets, the burn-in, the dashboard,
and its behaviour where the machine denies it a folder, a stream or memory.

Usage: check_technician.py FABRIC_PROBE [unittest arguments]
"""

import csv
import json
import os
import re
import resource
import shlex
import shutil
import subprocess
import tarfile
import unittest

from check_pages import LOSSY, PROGRAM, ROOT, PageCase, ProgramCase

MISSING = {"kind": "missing", "link": "n3:mlx5_1:1"}
SLOW_LEAF = {"kind": "switch", "switch": "leaf0-2", "value": 0.6}
NOBODY = 65534


class RepairList(ProgramCase):
    def repairs(self, *command):
        return list(csv.DictReader(self.program(*command, "--format", "repairs").stdout.splitlines()))

    def test_a_healthy_run_has_only_the_header(self):
        outcome = self.program("report", self.simulate(), "--format", "repairs")
        self.assertEqual((outcome.returncode, len(outcome.stdout.splitlines()), outcome.stderr), (0, 1, ""))

    def test_each_check_fails_until_its_fault_is_repaired(self):
        faults = [LOSSY, MISSING, SLOW_LEAF, {"kind": "flap", "link": "n1:mlx5_0:1"}]
        rows = self.repairs("report", self.simulate(*faults))
        self.assertCountEqual([(row["kind"], row["part"]) for row in rows], [
            ("cable", "n5:mlx5_1:1"), ("missing-device", "n3:0000:20:00.0"), ("switch", "leaf0-2"), ("cable", "n1:mlx5_0:1")])
        cable = next(row for row in rows if row["part"] == LOSSY["link"])
        self.assertRegex(cable["other_end"], r"^leaf1-1:p\d+$")
        for row in rows:
            self.assertEqual(self.program(*shlex.split(row["check"])[1:]).returncode, 2, row["check"])
        self.simulate(out="repaired")
        for row in rows:
            outcome = self.program(*shlex.split(row["check"])[1:])
            self.assertEqual(outcome.returncode, 0, row["check"])
            self.assertEqual("  fixed  " in outcome.stdout, row["kind"] == "cable", outcome.stdout)

    def test_it_has_the_cables_serial_where_the_run_read_it(self):
        [row] = self.repairs("report", self.simulate({"kind": "dim-lane", "link": "n5:mlx5_1:1"}, root=True))
        self.assertRegex(row["cable_serial"], r"^SIM\d+$")

    def test_a_plans_rack_and_label_reach_the_finding_the_list_and_the_ticket(self):
        rows = [f"n{node},mlx5_{rail},leaf{rail}-{node // 4},{node % 4 + 1},R{node // 4},C-{node}-{rail}"
                for node in range(12) for rail in range(2)]
        (self.folder / "plan.csv").write_text("\n".join(["host,device,switch,switch_port,rack,label", *rows]))
        run = self.simulate(LOSSY, MISSING, flags=("--fabric-map", "plan.csv"))
        self.assertCountEqual([(row["rack"], row["label"]) for row in self.repairs("report", run)], [("R1", "C-5-1"), ("R0", "")])
        self.assertIn("In the plan: rack R1, label C-5-1", self.program("report", run).stdout)
        ticket = ["ticket", run, "--link", LOSSY["link"], "--out", "t.tar.gz"]
        self.assertIn("rack R1, label C-5-1", self.program(*ticket).stdout)
        self.assertIn("rack anonlabel1, label anonlabel2", self.program(*ticket, "--redact").stdout)

    def test_history_lists_what_is_still_to_repair(self):
        self.simulate(LOSSY, out="runs/a")
        self.assertEqual([row["part"] for row in self.repairs("history", "runs")], [LOSSY["link"]])


class PartTickets(ProgramCase):
    def ticket(self, *flags):
        return self.program("ticket", "run", *flags, "--out", "t.tar.gz")

    def packed(self):
        with tarfile.open(self.folder / "t.tar.gz") as archive:
            return {member.name.split("/", 1)[1]: archive.extractfile(member).read().decode() for member in archive}

    def as_measured(self, run):
        journal = run / "record.jsonl"
        journal.write_text(journal.read_text().replace('"simulated"', '"measured"'))

    def test_a_switch_and_a_missing_adapter_get_one_by_their_findings_part(self):
        run = self.simulate(MISSING, SLOW_LEAF)
        self.as_measured(run)
        parts = {finding["code"]: finding["part"] for finding in json.loads((run / "result.json").read_text())["findings"]}
        for code, evidence, words in [("slow", "cables.txt", "4 host links of leaf0-2"),
                                      ("missing-device", "devices.txt", "n0, for comparison")]:
            outcome = self.ticket("--part", parts[code])
            self.assertRegex(outcome.stdout, r"(?s)^[^\n]*\nDeciding trial: .*\nRETURN RECOMMENDED.*mpirun --timeout")
            self.assertEqual(self.packed()["summary.txt"], outcome.stdout)
            self.assertIn(words, self.packed()[evidence])
            self.ticket("--part", parts[code], "--redact")
            self.assertNotRegex("".join(self.packed().values()), r"\bn\d+\b|leaf\d|spine\d")

    def test_a_link_says_which_trial_decides_before_it_says_return(self):
        self.as_measured(self.simulate(LOSSY))
        text = self.ticket("--link", LOSSY["link"]).stdout.lower()
        self.assertLess(text.index("swap the cable and its modules"), text.index("return"))

    def test_an_address_on_two_hosts_needs_the_host(self):
        self.simulate(MISSING, {**MISSING, "link": "n8:mlx5_1:1"})
        outcome = self.ticket("--part", "0000:20:00.0")
        self.assertEqual(outcome.returncode, 64)
        self.assertIn("n3:0000:20:00.0 and n8:0000:20:00.0", outcome.stderr)
        for flags in [("--part", "n8:0000:20:00.0"), ("--link", "n8:mlx5_1:1")]:
            self.assertIn("Missing device n8:0000:20:00.0", self.ticket(*flags).stdout)

    def test_bad_usage_names_the_flag(self):
        self.simulate(SLOW_LEAF)
        for flags, message in [(("--part", "leaf9"), "--part: the run has no .*it blames leaf0-2"),
                               (("--part", "a", "--link", "b"), "cannot be combined"), (("--part", ""), "--part")]:
            outcome = self.ticket(*flags)
            self.assertEqual(outcome.returncode, 64)
            self.assertRegex(outcome.stderr, message)
        self.assertFalse((self.folder / "t.tar.gz").exists())


class BurnIn(ProgramCase):
    def burn_in(self, *faults, flags=(), **fields):
        run = self.simulate(*faults, flags=("--profile", "soak", *flags), **fields)
        return json.loads((run / "result.json").read_text())

    def test_every_link_gets_a_bound_that_tightens_with_time(self):
        short, long = self.burn_in(nodes=7), self.burn_in(nodes=7, flags=("--deadline", "6000"))
        self.assertEqual((short["verdict"], long["verdict"]), ("healthy", "healthy"))
        self.assertTrue(300 < short["elapsed_s"] <= 600)
        for before, after in zip(short["links"], long["links"]):
            self.assertLess(before["bit_error_bound"], 2e-13)
            self.assertLess(after["bit_error_bound"], before["bit_error_bound"] / 5)
        self.assertIn("14 of 14 links carried load both ways", self.program("report", "run").stdout)

    def test_a_link_that_errs_is_named_and_gets_no_bound(self):
        result = self.burn_in({**LOSSY, "value": 3e-6}, {"kind": "flap", "link": "n9:mlx5_0:1", "at": 250})
        self.assertCountEqual([finding["links"] for finding in result["findings"] if finding["severity"] != "note"],
                              [[LOSSY["link"]], ["n9:mlx5_0:1"]])
        self.assertIn(LOSSY["link"], [link["id"] for link in result["links"] if link["bit_error_bound"] is None])


class Dashboard(ProgramCase):
    def test_every_query_finds_series_with_the_labels_that_it_shows(self):
        """Prometheus's own engine runs each query over the metrics of a real run."""
        run = self.simulate(LOSSY, SLOW_LEAF, flags=("--profile", "soak"), network="roce")
        text = (run / "metrics.prom").read_text() + self.program("history", ".", "--format", "prometheus").stdout
        samples = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
        dashboard = json.loads((ROOT / "configs/grafana/fabric-probe.json").read_text())
        queries = [(target["expr"], re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
                   for panel in dashboard["panels"] for target in panel.get("targets", [])]
        for variable in dashboard["templating"]["list"]:
            if found := re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]):
                queries.append((found[1], [found[2]]))
        self.assertGreater(len(queries), 12)
        checks = []
        for query, labels in queries:
            query = query.replace("$source", "simulated").replace("$profile", ".+")
            for label in labels:  # drops every series that lacks the label
                query = f'({query}) unless on ({label}) vector(1)'
            checks.append({"expr": f"count({query}) > bool 0", "eval_time": "1m", "exp_samples": [{"labels": "{}", "value": 1}]})
        series = [{"series": name, "values": f"{value} {value}"} for name, value in samples]
        (self.folder / "queries.yml").write_text(json.dumps({"tests": [{"interval": "1m", "input_series": series, "promql_expr_test": checks}]}))
        outcome = subprocess.run(["promtool", "test", "rules", self.folder / "queries.yml"], capture_output=True, text=True, check=False)
        self.assertEqual(outcome.returncode, 0, outcome.stdout + outcome.stderr)


class DeniedResources(ProgramCase):
    def probe(self, program=PROGRAM, **how):
        return subprocess.run([program, "--per-link", "--simulate", "scenario.json", "--out", "run"], cwd=self.folder,
                              env={"HOME": str(self.folder)}, capture_output=True, text=True, check=False, **how)

    def test_a_stale_result_that_cannot_be_removed_stops_the_run(self):
        run = self.simulate()
        program = shutil.copy(PROGRAM, self.folder)  # where another user can reach it
        self.folder.chmod(0o755)
        run.chmod(0o555)
        self.addCleanup(run.chmod, 0o755)
        for mode, said, left in [(0o444, "A gate would take it", True), (0o666, "It was emptied", False)]:
            (run / "result.json").chmod(mode)
            outcome = self.probe(program, user=NOBODY if os.geteuid() == 0 else None)
            self.assertEqual((outcome.returncode, outcome.stdout), (64, ""))
            self.assertRegex(outcome.stderr, f"--out: cannot remove .*run/result.json: Permission denied. {said}")
            self.assertEqual("healthy" in (run / "result.json").read_text(), left)

    def test_closed_streams_let_nothing_into_the_runs_files(self):
        run = self.simulate(LOSSY)
        lines = len((run / "record.jsonl").read_text().splitlines())
        for closed in [(1,), (2,), (1, 2), (0, 1), (0, 1, 2)]:
            with self.subTest(closed):
                outcome = self.probe(preexec_fn=lambda streams=closed: [os.close(stream) for stream in streams])
                self.assertEqual(outcome.returncode, 2)
                self.assertEqual(len([json.loads(line) for line in (run / "record.jsonl").read_text().splitlines()]), lines)

    def test_running_out_of_memory_says_so_and_leaves_no_verdict(self):
        (self.folder / "scenario.json").write_text('{"nodes": 32768}')
        outcome = self.probe(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (48 << 20, 48 << 20)))
        self.assertEqual(outcome.returncode, 3)
        self.assertIn("fabric-probe: out of memory", outcome.stderr)
        self.assertFalse((self.folder / "run/result.json").exists())


class ManyFaults(PageCase):
    def open_twelve(self):
        self.browser.open(self.simulate(*json.loads((ROOT / "configs/scenarios/twelve-faults.json").read_text())["faults"],
                                        nodes=48, rails=8, nodes_per_leaf=16, root=True) / "report.html")

    def test_every_fault_is_on_show_on_the_heat_map_and_on_the_repair_list(self):
        self.open_twelve()
        self.assertEqual([len(self.browser.texts(part)) for part in (".finding.fault", ".marks .fault", "#to-repair tbody")], [12] * 3)
        self.assertNotIn("has no cell", self.text(".marks"))
        cells = self.browser.value("""Object.fromEntries(placedFindings().map(({finding, cells}) =>
            [`${finding.code} ${finding.scope}`, [...cells].map(cellPlace)]))""")
        self.assertEqual((cells["missing-device node"], cells["slow gpu-path"]), ([[33, 4]], [[30, 2]]))
        self.assertEqual(sorted(cells["slow switch"]), [[node, 6] for node in range(16)])

        self.browser.value("window.print = () => {}; document.querySelector('#to-repair button').click()")
        self.browser.call("Emulation.setEmulatedMedia", media="print")
        self.addCleanup(self.browser.call, "Emulation.setEmulatedMedia", media="")
        printed = self.browser.value("[...document.querySelectorAll('main > *')].filter((part) => part.offsetHeight).map((part) => part.id)")
        self.assertEqual(printed, ["", "to-repair"])

    def test_a_lost_node_has_a_column_of_its_own(self):
        self.open_run({"kind": "freeze", "host": "n4", "earlier": True})
        self.assertEqual(self.browser.value("[...placedFindings()[0].cells].map(cellPlace)"), [[4, 0], [4, 1]])


class FabricDrawing(PageCase):
    def open_with_cables(self, cables, bad=None):
        """The page of a healthy run of leaves leaf0-0 to leaf0-2, given other cables between switches."""
        page = self.simulate(rails=1) / "report.html"
        before, text, after = re.split(r'(?<=id="data">)(.*?)(?=</script>)', page.read_text(), maxsplit=1)
        data = json.loads(text)
        data["switches"] = sorted({name for cable in cables for name in cable[:2]})
        data["switch_links"] = [
            [f"{one}--{other}", data["switches"].index(one), "", data["switches"].index(other), "",
             data["statuses"].index("degraded" if (one, other) == bad else status), 400] for one, other, status in cables]
        page.write_text(before + json.dumps(data).replace("<", "\\u003c") + after)
        self.browser.open(page)

    def test_a_lossy_uplink_is_marked_listed_and_gets_a_ticket(self):
        run = self.simulate({"kind": "loss", "uplink": "leaf1-1/2", "direction": "rx", "value": 0.001}, network="roce")
        self.browser.open(run / "report.html")
        self.assertIn("1 of 24 switch links degraded", self.text("h1"))
        self.assertEqual(self.browser.texts(".callout text"), ["! lossy ↓ leaf1-1/2"])
        self.assertEqual([len(self.browser.texts(part)) for part in ("line.cable", "line.marked")], [24, 1])
        self.assertRegex(self.text("#to-repair tbody"), r"spine2:p\d+leaf1-1:p\d+.*--per-link --link leaf1-1/2 --since /")
        outcome = self.program("ticket", run, "--part", "leaf1-1/2", "--out", "t.tar.gz")
        self.assertRegex(outcome.stdout, r"One end +spine2:p\d+ \(100\.")

    def test_three_tiers_are_told_apart_though_the_job_is_on_few_leaves(self):
        cables = [(f"spine{leaf // 4}-{spine}", f"leaf0-{leaf}", "ok") for leaf in range(8) for spine in range(4)]
        cables += [(f"core{spine}", f"spine{pod}-{spine}", "untested") for pod in range(2) for spine in range(4)]
        self.open_with_cables(cables, bad=("core2", "spine1-2"))
        tiers = self.browser.value("switches.map((unit) => [unit.name.replace(/[-\\d]/g, ''), unit.tier])")
        self.assertEqual(set(map(tuple, tiers)), {("leaf", 0), ("spine", 1), ("core", 2)})
        self.assertEqual(self.browser.texts("#fabric .tier"), ["cores", "spines"])
        self.assertEqual([len(self.browser.texts(f"line.cable.{kind}")) for kind in ("marked", "untested")], [1, 7])
        self.browser.focus("#fabric canvas")
        self.browser.press(*["ArrowLeft"] * 16, "Enter")
        self.assertEqual(self.browser.texts("#fabric .tier"), ["spines", "leaves"])

    def test_ends_that_are_only_addresses_or_hostile_names_are_drawn_as_text(self):
        self.open_with_cables([("", "10.0.0.1", "ok"), ("<img src=x>", "__proto__", "ok")], bad=("", "10.0.0.1"))
        self.assertCountEqual(self.browser.texts(".switch title"), ["unknown switch", "10.0.0.1", "<img src=x>", "__proto__"])


if __name__ == "__main__":
    unittest.main()
