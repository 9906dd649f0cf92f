"""Accuracy on real verbs: healthy runs in a row, then 1% loss, 85% rate and no carrier on one port after another."""

import argparse
import itertools
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import benchmark
from benchmark import share
from lab import Lab, links_of
from probe import Blame, Probe, link_fault

HEALTHY_RUNS = 10


@dataclass(frozen=True)
class Scenario:
    fault: tuple[object, ...] = ()
    truth: Blame | None = None


@dataclass(frozen=True)
class Outcome:
    truth: Blame | None
    blames: Sequence[Blame]
    exact: bool  # the right finding and no other, every other link ok, and the right exit code


def scenarios(runs: int, seed: int) -> list[Scenario]:
    sides = list(itertools.product(links_of(), ("tx", "rx")))
    kinds = (
        [Scenario(("loss", link, side, 0.01), link_fault("lossy", link, side)) for link, side in sides],
        [Scenario(("slow", link, side, 0.85), link_fault("slow", link, side)) for link, side in sides],
        [Scenario(("down", link), link_fault("down", link, None)) for link in links_of()],
    )
    generator = random.Random(seed)
    faulty = [scenario for kind in kinds for scenario in generator.sample(kind, min(runs, len(kind)))]
    return [Scenario()] * min(runs, HEALTHY_RUNS) + faulty


def play(lab: Lab, folder: Path, scenario: Scenario) -> Outcome:
    if scenario.fault:
        lab.fault(*scenario.fault)
    probe = Probe(lab, folder).finish()
    lab.heal()
    blames = probe.report.blames if probe.has_report else []
    statuses = probe.report.statuses if probe.has_report else {}
    not_ok = tuple(link for link in links_of() if statuses.get(link) != "ok")
    truth = scenario.truth
    exact = (blames, not_ok, probe.exit_code) == (([truth], truth.links, 2) if truth else ([], (), 0))
    judgement = "right" if exact else f"WRONG: exit {probe.exit_code}, {blames}, kept in {benchmark.keep(probe)}"
    benchmark.progress(f"{' '.join(map(str, scenario.fault)) or 'healthy'}: {judgement}")
    return Outcome(truth, blames, exact)


def score(code: str, outcomes: Sequence[Outcome]) -> list[str]:
    def is_true(blame: Blame, run: Outcome) -> bool:
        return run.truth is not None and (blame.code, blame.links) == (run.truth.code, run.truth.links)

    faulty = [run for run in outcomes if run.truth and run.truth.code == code]
    precision = [is_true(blame, run) for run in outcomes for blame in run.blames if blame.code == code]
    recall = [any(is_true(blame, run) for blame in run.blames) for run in faulty]
    return [code, share(precision), share(recall), share([run.exact for run in faulty])]


def campaign(lab: Lab, folder: Path, options: argparse.Namespace) -> bool:
    outcomes = [play(lab, folder, scenario) for scenario in scenarios(options.runs, options.seed)]
    codes = {"lossy", "slow", "down"} | {blame.code for run in outcomes for blame in run.blames}
    rows = [score(code, outcomes) for code in sorted(codes)]
    benchmark.print_table([["finding", "precision", "recall", "localised"], *rows])
    print(f"healthy runs with every link ok and exit 0: {share([run.exact for run in outcomes if not run.truth])}")
    print("precision: findings of this kind, in any run, that named a link with that fault")
    print("recall: runs with this fault that named it on its link")
    print("localised: those with the right direction too, confirmed, and nothing else blamed")
    return all(run.exact for run in outcomes)


if __name__ == "__main__":
    benchmark.main(campaign, __doc__, runs=16, runs_help="at most this many runs of each kind; 16 covers every port")
