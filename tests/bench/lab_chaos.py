"""A fault at a random moment of each run: every run must leave a readable report, and no process or queue pair."""

import argparse
import random
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import benchmark
from lab import COMMAND_LIMIT_S, NODES, Lab, LabError, links_of, wait_until
from probe import Launch, Probe, Report

PORT_FAULTS = ("blackhole", "down", "flap")
NODE_FAULTS = ("kill", "freeze")
SIGNALS = ("SIGTERM", "SIGINT")
KINDS = (*PORT_FAULTS, *NODE_FAULTS, *SIGNALS)
LAUNCH = Launch(timeout_s=75)  # past the probe's own deadline, so that mpirun never ends a run for it


@dataclass(frozen=True)
class Strike:
    kind: str
    target: str  # a link, a node or "mpirun"
    delay_s: float  # after the journal appears


@dataclass(frozen=True)
class Outcome:
    kind: str
    struck: bool  # False where the run had ended first
    readable: bool
    cleared: bool
    fair: bool  # no link but the one that was struck is accused

    @property
    def passed(self) -> bool:
        return self.readable and self.cleared and self.fair


def draw(generator: random.Random, kind: str, run_s: float) -> Strike:
    targets = links_of() if kind in PORT_FAULTS else NODES if kind in NODE_FAULTS else ["mpirun"]
    return Strike(kind, generator.choice(targets), generator.uniform(0, run_s))


def inflict(lab: Lab, probe: Probe, strike: Strike) -> bool:
    wait_until(lambda: (probe.run_folder / "record.jsonl").exists() or not probe.running, COMMAND_LIMIT_S)
    time.sleep(strike.delay_s)
    if probe.has_report or not probe.running:
        return False
    if strike.kind in SIGNALS:
        probe.signal_launcher(signal.Signals[strike.kind])
        return True
    if strike.kind == "kill":  # fails if the rank has just exited
        return lab.attempt("fault", "kill", strike.target).returncode == 0
    lab.fault(strike.kind, strike.target)
    return True


def read_report(probe: Probe, strike: Strike) -> Report | None:
    """Only where the first rank itself was struck may the report have to come from the journal."""
    try:
        return probe.judge_again()[1] if strike.target == NODES[0] else probe.report
    except (LabError, ValueError):
        return None


def play(lab: Lab, folder: Path, strike: Strike) -> Outcome:
    probe = Probe(lab, folder, launch=LAUNCH)
    struck = inflict(lab, probe, strike)
    probe.finish()
    report = read_report(probe, strike)
    leftovers = lab.leftovers([node for node in NODES if (strike.kind, strike.target) != ("freeze", node)])
    lab.heal()
    accused = {link for blame in report.blames for link in blame.links} - {strike.target} if report else set()
    outcome = Outcome(strike.kind, struck, report is not None, not leftovers, not accused)
    verdict = report.data["verdict"] if report else "no report"
    line = f"{strike.kind} {strike.target} at {strike.delay_s:.2f} s: {verdict}"
    if not outcome.passed:
        line += f"; FAILED: left {leftovers}, accused {sorted(accused)}, kept in {benchmark.keep(probe)}"
    benchmark.progress(line if struck else f"{line} (the run had ended)")
    return outcome


def tally(name: str, runs: list[Outcome]) -> list[object]:
    columns = ("struck", "readable", "cleared", "fair")
    return [name, len(runs), *(sum(getattr(run, column) for run in runs) for column in columns)]


def chaos(lab: Lab, folder: Path, options: argparse.Namespace) -> bool:
    run_s = Probe(lab, folder).finish().report.data["elapsed_s"]
    generator = random.Random(options.seed)
    kinds = generator.sample(KINDS, len(KINDS))
    outcomes = [play(lab, folder, draw(generator, kinds[index % len(kinds)], run_s)) for index in range(options.runs)]
    header = ["fault", "runs", "struck in time", "readable report", "nothing left", "no other link accused"]
    rows = [tally(kind, [run for run in outcomes if run.kind == kind]) for kind in sorted(kinds[: options.runs])]
    benchmark.print_table([header, *rows, tally("all", outcomes)])
    return all(run.passed for run in outcomes)


if __name__ == "__main__":
    benchmark.main(chaos, __doc__, runs=30, runs_help="disturbed runs")
