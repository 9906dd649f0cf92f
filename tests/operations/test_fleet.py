"""The fleet's state over many simulated runs, the site's folder, and the answers that get a job running."""

import json
import math
import os
import random
import re
import shutil
import subprocess
import time
import unittest
from datetime import datetime, timedelta

import jsonschema
import yaml

from workplace import CONFIGS, PROGRAM, ROOT, ScratchCase, run, succeed, write

SCHEMA = json.loads((ROOT / "docs/result.schema.json").read_text())


def fault(kind, link, **fields):
    return {"kind": kind, "link": link, **fields}


LOSSY = fault("loss", "n5:mlx5_1:1", direction="tx", value=0.0001)
SLOW = fault("slow", "n2:mlx5_0:1", value=0.9)
DIM = fault("dim-lane", "n1:mlx5_0:1")
BAD_LEAF = {"kind": "switch", "switch": "leaf0-1", "value": 0.6}


def names_in(hostlist):
    spans = [span.split("-") for span in re.sub(r"[n\[\]\s]", "", hostlist).split(",") if span]
    return [f"n{number}" for span in spans for number in range(int(span[0]), int(span[-1]) + 1)]


class FleetCase(ScratchCase):
    def setUp(self):
        super().setUp()
        self.site = self.folder / "site"
        self.site.mkdir()
        self.site.chmod(0o1777)
        self.configure("")
        self.seed = 0

    def configure(self, more):
        self.config = write(self.folder / ".config/fabric-probe/fabric-probe.conf", f"site-runs = {self.site}\n{more}")

    def program(self, *arguments):
        return run(PROGRAM, *arguments, env=self.environment, cwd=self.folder)

    def scenario(self, faults, **fields):
        self.seed += 1
        scenario = {"nodes": 12, "rails": 2, "nodes_per_leaf": 4, "seed": self.seed, "hardware_seed": 1, **fields}
        return write(self.folder / "scenario.json", json.dumps({**scenario, "faults": faults}))

    def probe(self, faults, *flags, **fields):
        outcome = self.program("--per-link", "--simulate", self.scenario(faults, **fields), *flags)
        self.assertIn(outcome.returncode, range(4), outcome.stderr)
        return outcome

    def check(self, link, faults, *flags, **fields):
        return json.loads(self.probe(faults, "--link", link, "--format", "json", *flags, **fields).stdout)

    def history(self, *flags):
        outcome = self.program("history", "--format", "json", *flags)
        report = json.loads(outcome.stdout or self.fail(outcome.stderr))
        self.assertEqual(outcome.returncode == 2, bool(report["history"]["open_faults"]))
        return report

    def open_places(self, *flags):
        return {place for finding in self.history(*flags)["findings"] if finding["severity"] == "fault"
                for place in finding["links"] or finding["hosts"] or [finding["part"]]}


class OpenFaults(FleetCase):
    def test_thirty_nights_on_changing_nodes_with_gates_between(self):
        dice = random.Random(1)
        fleet = [f"n{number}" for number in range(22)]
        begins = {0: LOSSY, 3: SLOW, 7: fault("down", "n13:mlx5_0:1"), 11: fault("gpu-path", "n17:mlx5_1:1", value=0.7),
                  15: fault("rate", "n20:mlx5_0:1", value=200)}
        repairs = {9: LOSSY, 20: begins[11], 24: begins[7]}
        present, confirmed, absences = [], set(), 0

        def probe(hosts, *flags):
            result = json.loads(self.probe(present, "--hosts", ",".join(hosts), "--format", "json", *flags, nodes=22).stdout)
            confirmed.update(link for finding in result["findings"] if finding["severity"] == "fault"
                             for link in finding["links"] if any(link == harm["link"] for harm in present))

        for night in range(30):
            present += [begins[night]] if night in begins else []
            idle = ",".join(dice.sample(fleet, 16))
            hosts = names_in(self.program("history", "--next", "8", "--among", idle).stdout)
            probe(hosts, "--profile", "nightly")
            probe(dice.sample(fleet, dice.randint(2, 5)), *dice.choice([[], ["--memory", "host"], ["--size", "4096"]]))
            if night in repairs:
                link = repairs[night]["link"]
                self.assertIn(link, self.open_places())
                present.remove(repairs[night])
                confirmed.remove(link)
                self.assertEqual(self.check(link, present, nodes=22)["repairs"][0]["outcome"], "fixed")
            faults = [set(found["links"]) for found in self.history()["history"]["open_faults"]]
            self.assertLessEqual(confirmed, set().union(*faults), f"night {night}")
            self.assertTrue(all(links & confirmed for links in faults), f"night {night}: {faults}")
            absences += sum(link.split(":")[0] not in hosts for link in confirmed)
        self.assertEqual(confirmed, {SLOW["link"], "n20:mlx5_0:1"})
        self.assertGreater(absences, 30)
        self.assertEqual(self.program("history", "--slurm", "exclude").stdout, "n[2,20]\n")
        self.assertEqual(re.findall(r"NodeName=(\w+) State=RESUME", self.program("history", "--slurm", "resume").stdout),
                         ["n5", "n13", "n17"])
        jsonschema.validate(self.history(), SCHEMA)

    def test_next_tests_every_node_in_the_fewest_nights(self):
        for _ in range(2):
            tested = set()
            for _ in range(math.ceil(14 / 4)):
                hosts = self.program("history", "--next", "4", "--among", "n[0-13]").stdout.strip()
                self.probe([LOSSY], "--hosts", hosts, nodes=14, gpus=False)
                tested.update(names_in(hosts))
            self.assertEqual(len(tested), 14)

    def test_a_node_that_cannot_be_tested_is_next_once_and_then_waits(self):
        frozen = [{"kind": "freeze", "host": "n3"}]
        self.probe(frozen)
        self.assertEqual(self.program("history", "--next", "1").stdout, "n3\n")
        self.probe(frozen, "--hosts", "n[0-3]")
        self.assertEqual(self.program("history", "--next", "2").stdout, "n[4-5]\n")
        self.assertEqual(self.history()["history"]["nodes"][0], {"name": "n3", "last_tested": None, "age_s": None})

    def test_a_test_that_could_not_show_the_fault_does_not_clear_it(self):
        gpu_path = fault("gpu-path", "n3:mlx5_1:1", value=0.7)
        lax = write(self.folder / "lax.conf", f"site-runs = {self.site}\n[thresholds]\nslow-share = 0.5\nloss-per-packet = 0.1\n")
        swap = {**fault("swap", "n5:mlx5_1:1"), "with": "n5:mlx5_0:1"}
        cases = [(gpu_path, [gpu_path], ["--memory", "host"]), (DIM, [], []), (SLOW, [SLOW], ["--config", lax]),
                 (LOSSY, [{**LOSSY, "value": 2e-5}], ["--config", lax]), (LOSSY, [{"kind": "no-counters", "all": True}], []),
                 (swap, [swap], ["--hosts", "n[0,5,9]"]),
                 (fault("missing", "n3:mlx5_1:1"), [fault("missing", "n3:mlx5_1:1")], ["--hca", "mlx5_0"])]
        for first, then, flags in cases:
            with self.subTest(first=first, flags=flags):
                self.probe([first], root=True)
                before = self.open_places()
                self.assertTrue(before)
                self.assertIn(self.probe(then, *flags).returncode, (0, 1))
                self.assertEqual(self.open_places(), before)
                self.assertTrue(self.history()["history"]["open_faults"][0]["why_open"])
                self.probe([], root=True)
                self.assertEqual(self.open_places(), set())

    def test_a_switchs_fault_is_cleared_only_by_its_own_links(self):
        self.probe([BAD_LEAF])
        self.probe([BAD_LEAF], "--hosts", "n[0-3,8-11]")
        self.assertEqual(self.open_places(), {"leaf0-1"})
        self.probe([], "--hosts", "n[0-1,4-5]")
        self.assertEqual(self.open_places(), set())

    def test_a_switch_links_fault_is_open_until_its_own_check(self):
        fabric = {"network": "roce", "uplinks_per_leaf": 2, "rails": 1, "gpus": False}
        bad = [{"kind": "loss", "uplink": "leaf0-1/1", "direction": "tx", "value": 0.001}]
        self.probe(bad, "--profile", "nightly", **fabric)
        self.probe(bad, "--hosts", "n[0-3,8-11]", **fabric)
        self.assertEqual(self.open_places(), {"leaf0-1/1"})
        self.assertEqual(self.program("history", "--slurm", "use").stdout, "n[0-3,8-11]\n")
        self.probe([], "--link", "leaf0-1/1", **fabric)
        self.assertEqual(self.open_places(), set())

    def test_a_small_jobs_unresolved_pair_joins_the_fault_that_another_run_placed(self):
        self.probe([LOSSY], "--hosts", "n[4-5]")
        self.assertEqual(self.open_places(), {"n4:mlx5_1:1", LOSSY["link"]})
        self.probe([LOSSY])
        self.probe([LOSSY], "--hosts", "n[5-6]")
        self.assertEqual([(found["links"], found["sightings"]) for found in self.history()["history"]["open_faults"]],
                         [([LOSSY["link"]], 3)])
        self.assertEqual(self.check(LOSSY["link"], [])["repairs"][0]["outcome"], "fixed")
        self.assertEqual(self.open_places(), set())

    def test_a_retired_host_can_be_forgotten(self):
        self.probe([LOSSY, SLOW])
        self.assertEqual(self.program("history", "--forget", "n55").returncode, 64)
        self.assertEqual(self.program("history", "--forget", "n5").returncode, 0)
        self.assertEqual(self.open_places(), {SLOW["link"]})
        self.assertNotIn("n5", [node["name"] for node in self.history()["history"]["nodes"]])
        self.probe([LOSSY])
        self.assertEqual(self.open_places(), {LOSSY["link"]})

    def test_runs_of_the_first_release_count_and_are_judged_once(self):
        old = self.site / "old"
        old.mkdir()
        shutil.copy(ROOT / "tests/cases/first-release-lossy.jsonl", old / "record.jsonl")
        self.probe([], "--hosts", "n[6-9]")
        self.assertEqual(self.open_places(), {"n1:mlx5_0:1"})
        judged = self.history()
        (old / "record.jsonl").unlink()
        self.assertEqual([self.history()[key] for key in ("findings", "links")], [judged["findings"], judged["links"]])
        self.assertEqual(self.check("n1:mlx5_0:1", [])["repairs"][0]["outcome"], "fixed")
        self.assertEqual(self.open_places(), set())

    def repeat_newest_run(self, folder, count):
        """Copies are far quicker than probes. Each starts a millisecond after the one before."""
        newest = max(folder.iterdir())
        summary = (newest / "summary.jsonl").read_text()
        stamp = re.search(r'"started":"(.*?)"', summary)[1]
        for number in range(1, count + 1):
            later = datetime.fromisoformat(stamp) + timedelta(milliseconds=number)
            text = later.isoformat(timespec="milliseconds").replace("+00:00", "Z")
            write(folder / (re.sub("[-:]", "", text) + newest.name[20:]) / "summary.jsonl", summary.replace(stamp, text))
        time.sleep(count / 1000)

    def test_trimming_keeps_an_open_fault_and_what_cleared_another(self):
        own = self.folder / ".local/state/fabric-probe/runs"
        self.probe([LOSSY, SLOW])
        self.probe([LOSSY], "--hosts", "n[0-3]")
        self.probe([], "--hosts", "n[6-9]")
        self.probe([], "--hosts", "n[10-11]")
        for folder in (own, self.site):
            self.repeat_newest_run(folder, 445)
        ages = self.history()["history"]["nodes"]
        self.probe([], "--hosts", "n[10-11]")
        self.assertEqual([len(list(folder.iterdir())) for folder in (own, self.site)], [102, 403])
        self.assertEqual([self.open_places(own), self.open_places(self.site)], [{LOSSY["link"]}] * 2)
        self.assertEqual([node["last_tested"] for node in self.history()["history"]["nodes"][:10]],
                         [node["last_tested"] for node in ages[:10]])
        for _ in range(3):
            self.probe([])
            self.assertEqual(self.open_places(own), set())

    def test_a_run_and_its_copy_in_the_sites_folder_count_once(self):
        self.probe([LOSSY], "--out", "mine/monday")
        self.probe([SLOW], "--hosts", "n[0-3]")
        self.assertEqual([len(self.history("mine", *flags)["history"]["runs"]) for flags in ([], ["--with-site"])], [1, 2])

    def test_gates_feed_the_trends_of_gpu_rate_loss_and_light(self):
        for late in [False] * 4 + [True] * 3:
            faults = [fault("gpu-path", "n1:mlx5_0:1", value=0.975), fault("loss", "n2:mlx5_1:1", direction="tx", value=5e-7),
                      fault("dim-lane", "n3:mlx5_0:1", value=1.2)]
            lax = write(self.folder / "gate.conf", f"site-runs = {self.site}\n[thresholds]\nlane-ber-ratio = 1000\n")
            self.assertEqual(self.probe(faults if late else [], "--config", lax, root=True, noise=0.001).returncode, 0)
        found = {(finding["code"], finding["scope"], *finding["links"]) for finding in self.history()["findings"]
                 if finding["severity"] == "suspect"}
        self.assertEqual(found, {("slow", "gpu-path", "n1:mlx5_0:1"), ("lossy", "link", "n2:mlx5_1:1"),
                                 ("weak-signal", "link", "n3:mlx5_0:1")})

    def test_the_alert_stays_up_through_a_run_that_lacks_the_node(self):
        scrapes = []
        for faults, hosts in [([LOSSY], "n[0-7]"), ([LOSSY], "n[8-11]"), ([LOSSY], "n[4-7]"), ([], "n[4-7]")]:
            self.probe(faults, "--hosts", hosts, "--metrics", "probe.prom")
            self.program("history", "--metrics", "history.prom")
            text = (self.folder / "history.prom").read_text()
            self.assertEqual(run("promtool", "check", "metrics", input=text).returncode, 0)
            text = (text + (self.folder / "probe.prom").read_text()).replace('"simulated"', '"measured"')
            scrapes.append(dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")))
        series = [{"series": name, "values": " ".join(scrape.get(name, "stale") for scrape in scrapes)}
                  for name in set().union(*scrapes)]
        alert = {"labels": f'ALERTS{{alertname="FabricFaultOpen", alertstate="firing", code="lossy", host="n5", '
                           f'link="{LOSSY["link"]}", profile="history", severity="critical", source="measured"}}', "value": 1}
        checks = [{"expr": 'ALERTS{severity="critical"}', "eval_time": f"{5 * at}m", "exp_samples": [alert] if at < 3 else []}
                  for at in range(4)]
        test = {"rule_files": [str(CONFIGS / "prometheus/alerts.yml")], "evaluation_interval": "5m",
                "tests": [{"interval": "5m", "input_series": series, "promql_expr_test": checks}]}
        succeed("promtool", "test", "rules", write(self.folder / "test.yml", yaml.safe_dump(test)))


@unittest.skipUnless(os.geteuid() == 0, "acting as other users needs root")
class TwoUsers(FleetCase):
    ALICE, BOB = 64101, 64102

    def setUp(self):
        super().setUp()
        self.folder.chmod(0o755)
        self.shared_program = shutil.copy(PROGRAM, self.folder)  # the build folder may be out of their reach

    def start(self, user, *command):
        home = self.folder / str(user)
        home.mkdir(exist_ok=True)
        os.chown(home, user, user)
        return subprocess.Popen(list(map(str, command)), user=user, group=user, extra_groups=[], umask=0o077, cwd=home, text=True,
                                env={"HOME": str(home), "PATH": self.environment["PATH"], "XDG_CONFIG_HOME": str(self.folder / ".config")},
                                stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def as_user(self, user, *command):
        process = self.start(user, *command)
        out, err = process.communicate(timeout=300)
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def test_both_write_at_once_and_neither_can_remove_the_others_runs(self):
        probe = [self.shared_program, "--per-link", "--simulate", self.scenario([LOSSY, SLOW])]
        writers = [self.start(user, *probe, "--hosts", hosts, "--seed", seed)
                   for seed in range(4) for user, hosts in [(self.ALICE, "n[0-3]"), (self.BOB, "n[4-7]")]]
        self.assertEqual([writer.communicate(timeout=300)[1] for writer in writers], [""] * 8)
        self.as_user(self.BOB, "rm", "-rf", *self.site.iterdir())
        self.assertEqual([entry.stat().st_uid for entry in self.site.iterdir()], [self.ALICE] * 4)
        report = json.loads(self.as_user(self.BOB, self.shared_program, "history", "--format", "json").stdout)
        self.assertEqual([(found["links"], found["sightings"]) for found in report["history"]["open_faults"]], [([SLOW["link"]], 4)])
        self.assertEqual(self.as_user(self.BOB, self.shared_program, "history", "--forget", "n2").returncode, 64)

    def test_another_users_bad_entries_stop_nothing_and_clear_nothing(self):
        self.probe([], "--out", "healthy", "--site-runs", "none")
        self.probe([LOSSY])
        journal, summary = ((self.folder / "healthy" / name).read_text() for name in ("record.jsonl", "summary.jsonl"))
        future = re.sub(r'"started":"\d{4}', '"started":"2999', summary)
        entries = {"newer": {"record.jsonl": re.sub(r'"version": ?1', '"version":7', journal, count=1)},
                   "garbage": {"summary.jsonl": "[" * 100_000}, "torn": {"summary.jsonl": summary[:len(summary) // 8]},
                   "out-of-range": {"summary.jsonl": summary.replace('"node":[0', '"node":[99')},
                   "future": {"summary.jsonl": future}, "pipe": {},
                   "forgetting": {"summary.jsonl": summary.replace('"source"', '"forgotten":["n5"],"source"', 1)}}
        for number, (name, files) in enumerate(entries.items()):
            (self.site / name).mkdir()
            os.chown(self.site / name, self.BOB, self.BOB)
            for file, text in files.items():
                write(self.site / name / file, re.sub(r'"seed":\d+', f'"seed":{100 + number}', text))
        os.mkfifo(self.site / "pipe/summary.jsonl")
        outcome = self.program("history", "--slurm", "exclude")
        self.assertEqual((outcome.returncode, outcome.stdout), (2, "n5\n"))
        self.assertEqual(sorted(re.findall(r"run ([\w-]+) is skipped", outcome.stderr)), sorted(entries))


class GettingAJobRunning(FleetCase):
    def use(self, faults, need, **fields):
        outcome = self.probe(faults, "--slurm", "use", "--need", need, **fields)
        return outcome.returncode, outcome.stdout.strip()

    def test_need_steers_clear_of_whatever_is_in_doubt(self):
        self.assertEqual(self.use([LOSSY], 11), (0, "n[0-4,6-11]"))
        self.assertEqual(self.use([LOSSY], 12), (2, ""))
        self.assertEqual(self.use([], 13), (3, ""))
        self.assertEqual(self.use([], 1, nodes=1), (0, "n0"))
        self.assertEqual(self.use([{"kind": "freeze", "host": "n0"}], 11), (0, "n[1-11]"))
        self.assertEqual(self.use([BAD_LEAF], 8), (0, "n[0-3,8-11]"))
        self.assertEqual(self.use([{"kind": "busy", "link": "n0:mlx5_0:1"}], 11), (0, "n[1-11]"))
        self.assertEqual(self.use([{"kind": "pair", "host": "n0", "with": "n1", "value": 0.5}], 2, nodes=4), (0, "n[2-3]"))
        self.assertEqual(self.use([{"kind": "rail", "rail": 1, "value": 0.5}], 1), (2, ""))
        self.assertEqual(self.program("report", "--slurm", "avoid").stdout, "")
        self.assertEqual(self.program("report", "--need", "2").returncode, 64)

    def test_drain_and_cordon_commands_stop_at_a_share_of_the_nodes(self):
        faults = [fault("loss", f"n{node}:mlx5_{node % 2}:1", value=0.001) for node in (0, 3, 5, 6, 9)]
        lines = self.probe(faults, "--slurm", "drain").stdout.splitlines()
        self.assertEqual([re.search(r"NodeName=(\w+)", line)[1] for line in lines[:-1]], ["n0", "n3", "n5"])
        self.assertRegex(lines[-1], r"^# the commands stop at 3 of 12 nodes.*n\[6,9\]")
        self.assertEqual(self.program("history", "--slurm", "exclude").stdout, "n[0,3,5-6,9]\n")
        self.configure("[thresholds]\ndrain-share = 0.5\n")
        self.assertEqual(self.program("history", "--kubernetes", "cordon").stdout.count("kubectl cordon n"), 5)

    def test_a_host_resumes_only_once_all_of_its_faults_are_fixed(self):
        other = fault("down", "n5:mlx5_0:1")
        self.probe([LOSSY, other])
        self.assertEqual(self.probe([other], "--link", LOSSY["link"], "--slurm", "resume").stdout, "")
        self.assertEqual(self.program("history", "--slurm", "resume").stdout, "")
        self.assertIn("scontrol update NodeName=n5 State=RESUME\n", self.probe([], "--link", other["link"]).stdout)
        self.assertIn("kubectl uncordon n5\n", self.program("history", "--kubernetes", "uncordon").stdout)


class CheckAfterRepair(FleetCase):
    def test_a_dim_lane_cannot_be_cleared_without_root(self):
        self.probe([DIM], root=True)
        [repair] = self.check(DIM["link"], [{**DIM, "value": 3}])["repairs"]
        self.assertEqual(repair["outcome"], "could-not-tell")
        self.assertIn("root", repair["reason"])
        self.assertEqual(self.check(DIM["link"], [], root=True)["repairs"][0]["outcome"], "fixed")

    def test_a_neighbour_that_the_repair_disturbed_is_a_fault(self):
        self.probe([LOSSY], "--out", "before")
        for disturbed, code in [(fault("down", "n5:mlx5_0:1"), "down"), (fault("rate", "n5:mlx5_0:1", value=200), "low-rate")]:
            result = self.check(LOSSY["link"], [disturbed], "--since", "before")
            self.assertEqual((result["verdict"], result["repairs"][0]["outcome"]), ("fault", "fixed"))
            self.assertEqual([(finding["code"], finding["links"]) for finding in result["findings"] if finding["links"]],
                             [(code, ["n5:mlx5_0:1"])])
            self.assertEqual(self.program("report", "--slurm", "resume").stdout, "")
        self.assertEqual(self.open_places(), {"n5:mlx5_0:1"})

    def test_a_port_that_was_down_before_is_not_laid_to_the_repair(self):
        uncabled = fault("uncabled", "n5:mlx5_0:1")
        self.probe([LOSSY, uncabled])
        self.assertEqual(self.check(LOSSY["link"], [uncabled])["verdict"], "healthy")


class FleetBaselines(FleetCase):
    def approve(self, *flags):
        outcome = self.program("baseline", "--out", "fleet.json", *flags)
        self.assertEqual(outcome.returncode, 0, outcome.stderr)
        links = json.loads((self.folder / "fleet.json").read_text())["links"]
        return {f"{link['host']}:{link['device']}:1": link for link in links}, outcome.stderr

    def test_healthy_links_of_several_nights_add_up(self):
        self.probe([LOSSY], "--hosts", "n[0-7]")
        self.assertIn("--healthy-links", self.program("baseline", "--out", "fleet.json").stderr)
        links, warnings = self.approve("--healthy-links")
        self.assertEqual((len(links), LOSSY["link"] in links, LOSSY["link"] in warnings), (15, False, True))
        self.assertRegex(self.probe([], "--hosts", "n[4-8]", "--baseline", "fleet.json").stdout,
                         r"(?s)the baseline of 3 links.*n5:mlx5_1:1.*n8:mlx5_0:1")
        self.assertEqual(len(self.approve("--add")[0]), 18)
        self.assertIn("had 18 links, and now has 10", self.approve()[1])

    def test_untested_and_blamed_links_are_named_and_cost_no_approved_rate(self):
        self.probe([LOSSY])
        before, warnings = self.approve("--force")
        self.assertIn("despite a finding: n5:mlx5_1:1", warnings)
        self.probe([], "--link", "n0:mlx5_0:1")
        after, warnings = self.approve("--add")
        self.assertIn("but untested", warnings)
        self.assertEqual(after["n11:mlx5_1:1"], before["n11:mlx5_1:1"])
        self.probe([], "--qps", "4")
        self.assertIn("cannot be added to", self.program("baseline", "--out", "fleet.json", "--add").stderr)

    def test_the_expected_rate_may_differ_by_adapter_model(self):
        older = [{"kind": "adapter", "host": f"n{node}", "value": 200} for node in range(4)]
        self.assertEqual(self.probe(older, "--expect-gbps", "400").returncode, 2)
        model = self.approve("--force")[0]["n0:mlx5_0:1"]["model"]
        self.assertEqual(self.probe(older, "--expect-gbps", f"400, {model} = 200").returncode, 0)
        self.assertEqual(self.program("report", "--expect-gbps", f"{model}=400").returncode, 2)
        self.assertEqual(self.program("report", "--expect-gbps", "400,200").returncode, 64)


if __name__ == "__main__":
    unittest.main()
