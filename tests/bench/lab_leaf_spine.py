"""Blame through real ECMP routers: a bad uplink is named, and so is a host's own bad link."""

import argparse
import random
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import benchmark
from benchmark import share
from lab import LEAF_SPINE, RDMA_PACKETS, Lab, Shape, uplink_queue
from probe import Blame, Launch, Probe, link_fault
from uplinks import BadUplink

LONGEST_RUN_S = 45
TRACE_FAULTS = ("silent-routers", "unnumbered")
PLANNED_RUNS = {
    "healthy": 10,
    "uplink-loss": 7,
    "uplink-slow": 7,
    "uplink-blackhole": 6,
    "host-loss": 4,
    "host-slow": 4,
}


@dataclass(frozen=True)
class Scenario:
    kind: str
    with_map: bool
    fault: tuple[str, ...] = ()  # the arguments of `lab fault`: kind, cable, direction and any share
    truth: Blame | None = None  # for a host's link

    @property
    def on_uplink(self) -> bool:
        return self.kind.startswith("uplink")

    @property
    def name(self) -> str:
        words = [self.kind, *self.fault[1:], "map" if self.with_map else "nomap"]
        return "-".join(words).replace("/", "u").replace(":", "_")


@dataclass(frozen=True)
class Outcome:
    scenario: Scenario
    right: bool
    noticed: bool  # there is a suspect or fault finding
    crossed: bool  # RDMA packets met the fault


def draw(generator: random.Random, shape: Shape, kind: str, index: int, with_map: bool) -> Scenario:
    direction = ("tx", "rx")[(index + 1) // 2 % 2]  # out of step with the map, so that all four pairings occur
    uplink, link = generator.choice(shape.uplinks), generator.choice(shape.links)
    faults = {
        "healthy": (),
        "uplink-loss": ("loss", uplink, direction, "0.02"),
        "uplink-slow": ("slow", uplink, direction, "0.4"),
        "uplink-blackhole": ("blackhole", uplink, direction),
        "host-loss": ("loss", link, direction, "0.01"),
        "host-slow": ("slow", link, direction, "0.85"),
    }
    truths = {"host-loss": link_fault("lossy", link, direction), "host-slow": link_fault("slow", link, direction)}
    return Scenario(kind, with_map, faults[kind], truths.get(kind))


def scenarios(shape: Shape, options: argparse.Namespace) -> list[Scenario]:
    drawn: list[Scenario] = []
    for kind in options.kinds:
        generator = random.Random(f"{options.seed} {kind}")  # a kind's faults do not depend on the other kinds
        for index in range(options.runs or PLANNED_RUNS[kind]):
            with_map = len(drawn) % 2 == 0 if options.map == "half" else options.map == "always"
            drawn.append(draw(generator, shape, kind, index, with_map))
    return drawn


def mistakes(probe: Probe, options: argparse.Namespace, scenario: Scenario) -> list[str]:
    shape = options.shape
    if not probe.has_report:
        return [f"no report, exit {probe.exit_code}"]
    if scenario.on_uplink:
        bad = BadUplink(shape, *scenario.fault[:3])
        if options.routers:
            return bad.untruths(probe.report)
        elapsed_s = probe.report.data["elapsed_s"]
        too_slow = [f"took {elapsed_s:.0f} s"] if elapsed_s > LONGEST_RUN_S else []
        return bad.mistakes(probe.report, scenario.with_map) + too_slow
    cables = [cable["status"] for cable in probe.report.data["switch_links"]]
    if scenario.kind == "healthy" and not options.routers and cables != ["ok"] * len(shape.uplinks):
        return [f"{cables.count('ok')} of {len(cables)} switch links are ok, and there are {len(shape.uplinks)}"]
    truth = scenario.truth
    not_ok = tuple(link for link in shape.links if probe.report.statuses.get(link) != "ok")
    if (probe.report.blames, not_ok, probe.exit_code) == (([truth], truth.links, 2) if truth else ([], (), 0)):
        return []
    return [f"exit {probe.exit_code}", f"not ok: {','.join(not_ok) or 'none'}"]


def describe(probe: Probe) -> str:
    if not probe.has_report:
        return "no verdict"
    findings = [
        " ".join(filter(None, (item["code"], item["scope"], item["severity"], item["part"], *item["links"])))
        for item in probe.report.findings
    ]
    return "; ".join([probe.report.data["verdict"], *findings])


def save(probe: Probe, destination: Path) -> None:
    """Leaves a run folder that `fabric-probe report` reads, with the run's output beside the journal."""
    shutil.copytree(probe.folder, destination, ignore=shutil.ignore_patterns("run", "state"), dirs_exist_ok=True)
    if probe.run_folder.exists():
        shutil.copytree(probe.run_folder, destination, dirs_exist_ok=True)


def play(lab: Lab, folder: Path, options: argparse.Namespace, number: int, scenario: Scenario) -> Outcome:
    if options.routers:
        lab.fault(options.routers)
    if scenario.fault:
        lab.fault(*scenario.fault)
    if scenario.on_uplink:
        lab.watch("crossed", [uplink_queue(*scenario.fault[1:3])], RDMA_PACKETS)
    arguments = ["--fabric-map", lab.write_map(folder)] if scenario.with_map else []
    probe = Probe(lab, folder, arguments, Launch(nodes=options.shape.hosts)).finish()
    crossed = lab.take_packet_counts().get("crossed", 0) > 0
    lab.heal()
    wrong = mistakes(probe, options, scenario)
    name = f"{number:02}-{scenario.name}"
    judgement = f"WRONG ({'; '.join(wrong)})" if wrong else "right"
    line = f"{name}: {judgement} in {probe.wall_s:.0f} s: {describe(probe)}"
    if options.keep:
        save(probe, options.keep / name)
    elif wrong:
        line += f"; kept in {benchmark.keep(probe)}"
    benchmark.progress(line)
    return Outcome(scenario, not wrong, probe.has_report and bool(probe.report.findings), crossed)


def tally(name: str, runs: Sequence[Outcome]) -> list[str]:
    return [
        name,
        share([run.right for run in runs]),
        share([run.right for run in runs if run.scenario.with_map]),
        share([run.right for run in runs if not run.scenario.with_map]),
        share([run.noticed for run in runs]),
        share([run.crossed for run in runs]) if runs[0].scenario.on_uplink else "",
    ]


def campaign(lab: Lab, folder: Path, options: argparse.Namespace) -> bool:
    planned = enumerate(scenarios(options.shape, options), start=1)
    outcomes = [play(lab, folder, options, number, scenario) for number, scenario in planned]
    rows = [tally(kind, [run for run in outcomes if run.scenario.kind == kind]) for kind in options.kinds]
    if on_uplinks := [run for run in outcomes if run.scenario.on_uplink]:
        rows.append(tally("any uplink fault", on_uplinks))
    benchmark.print_table([["runs", "right", "with a map", "without", "noticed", "crossed"], *rows])
    if options.routers:
        print("right: no host and no other cable is blamed for an uplink; a host's link is named exactly, and alone")
    else:
        print(f"right: healthy cables are all ok; a bad one is named alone, an uplink within {LONGEST_RUN_S} s")
    print("noticed: runs with any suspect or fault finding")
    print("crossed: runs that sent RDMA packets over the bad direction of the uplink")
    missed = sum(not run.right for run in on_uplinks)
    allowed = 0 if options.routers else len(on_uplinks) // 20
    return missed <= allowed and all(run.right for run in outcomes if not run.scenario.on_uplink)


def parse_options() -> argparse.Namespace:
    parser = benchmark.seeded_parser(__doc__)
    parser.add_argument("--kinds", nargs="+", choices=PLANNED_RUNS, default=list(PLANNED_RUNS), help="default: all")
    parser.add_argument("--runs", type=benchmark.positive, help=f"runs of each kind (default: {PLANNED_RUNS})")
    parser.add_argument("--map", choices=("half", "always", "never"), default="half", help="default: half of the runs")
    parser.add_argument("--cables", type=int, choices=range(1, 5), default=1, help="leaf to each spine (default: 1)")
    parser.add_argument("--routers", choices=TRACE_FAULTS, help="spoil traces, so that a wider answer is right too")
    parser.add_argument("--mbit", type=benchmark.positive, default=LEAF_SPINE.rate_mbit, help="every cable's rate")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save every run in DIR, named after its fault")
    options = parser.parse_args()
    options.shape = replace(LEAF_SPINE, cables=options.cables, rate_mbit=options.mbit)
    if options.keep:
        try:
            options.keep.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            parser.error(f"--keep {options.keep}: {error.strerror}")
    return options


if __name__ == "__main__":
    chosen = parse_options()
    benchmark.run(campaign, chosen.shape, chosen)
