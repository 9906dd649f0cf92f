"""fabric-probe beside perftest in one lab: agreement, throughput, latency and time to a verdict."""

import argparse
import itertools
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import benchmark
from lab import DEVICES, NODES, Lab, LabError
from perftest import Route, write_gbps, write_latency_us
from probe import Launch, Probe

ROUTE = Route("n0", "n1", "rxe0")
LINK = "n0:rxe0:1"
MESSAGE_BYTES, QUEUE_PAIRS, DEPTH = 65536, 2, 8
UNBOUNDED = float("inf")


@dataclass(frozen=True)
class Figure:
    """Paired runs of ours and perftest's, judged by the median ratio; or, without perftest's, by our median."""

    name: str
    ours: Sequence[float]
    theirs: Sequence[float] = ()
    lowest: float = 0
    highest: float = UNBOUNDED

    @property
    def judged(self) -> float:
        return median([a / b for a, b in zip(self.ours, self.theirs)] if self.theirs else self.ours)

    @property
    def met(self) -> bool:
        return self.lowest <= self.judged <= self.highest

    def row(self) -> list[str]:
        bounds = [f">= {self.lowest}"] * (self.lowest > 0) + [f"<= {self.highest}"] * (self.highest < UNBOUNDED)
        comparison = [summary(self.theirs), f"{self.judged:.3f}"] if self.theirs else ["-", "-"]
        return [self.name, summary(self.ours), *comparison, ", ".join(bounds), "met" if self.met else "MISSED"]


def summary(values: Sequence[float]) -> str:
    return f"{median(values):.4g} ({min(values):.4g}-{max(values):.4g})"


def probe_for(verdict: str, lab: Lab, folder: Path) -> Probe:
    """A default run. The time to a wrong verdict is of no interest, so that ends the benchmark."""
    probe = Probe(lab, folder).finish()
    if probe.report.data["verdict"] != verdict:
        raise LabError(f"expected the verdict {verdict}; the run is kept in {benchmark.keep(probe)}\n{probe.stdout}")
    return probe


def sweep_rounds() -> Iterator[list[Route]]:
    """Every ordered pair on every rail, as many at once as can run with no port in two flows."""
    a, b, c, d = NODES
    for pairs in (((a, b), (c, d)), ((a, c), (b, d)), ((a, d), (b, c))):
        for step in (1, -1):
            yield [Route(*pair[::step], device) for pair, device in itertools.product(pairs, DEVICES)]


def time_sweep(lab: Lab) -> float:
    """Bandwidth only, and half a second of data a flow."""
    started = time.monotonic()
    with ThreadPoolExecutor() as pool:
        for routes in sweep_rounds():
            list(pool.map(lambda route: write_gbps(lab, route, "-s", MESSAGE_BYTES, "-n", 20), routes))
    return time.monotonic() - started


def shaped(lab: Lab, folder: Path, runs: int) -> list[Figure]:
    probes, rates, sweeps = [], [], []
    for _ in range(runs):
        probes.append(probe_for("healthy", lab, folder))
        rates.append(1000 * write_gbps(lab, ROUTE, "-s", MESSAGE_BYTES, "-t", DEPTH, "-n", 150))
        sweeps.append(time_sweep(lab))
    return [
        Figure("shaped Mb/s", [1000 * probe.report.links[LINK]["tx_gbps"] for probe in probes], rates, 0.98, 1.02),
        Figure("s to a verdict, with launch", [probe.wall_s for probe in probes], sweeps, highest=1),
        Figure("elapsed_s, healthy", [probe.report.data["elapsed_s"] for probe in probes], highest=10),
    ]


def median_over_flows(probe: Probe, measurement: str, field: str) -> float:
    """From the samples on ROUTE, since a link's reported figure favours its best flow and perftest's cannot."""
    sender = list(probe.report.links).index(LINK)
    samples = [flow.get("measured", {}) for flow in probe.flows() if flow["plan"]["sender"]["link"] == sender]
    values = [sample[measurement][field] for sample in samples if measurement in sample]
    if not values:
        raise LabError(f"{LINK} has no {measurement} sample; the run is kept in {benchmark.keep(probe)}")
    return median(values)


def unshaped(lab: Lab, folder: Path, runs: int) -> list[Figure]:
    options = ["--hca", ROUTE.device, "--size", MESSAGE_BYTES, "--qps", QUEUE_PAIRS, "--depth", DEPTH, "--duration", 2]
    lab.run("unshape")
    probes, rates, latencies = [], [], []
    for _ in range(runs):
        probes.append(Probe(lab, folder, options, Launch(nodes=(ROUTE.sender, ROUTE.receiver))).finish())
        rates.append(1000 * write_gbps(lab, ROUTE, "-s", MESSAGE_BYTES, "-q", QUEUE_PAIRS, "-t", DEPTH, "-n", 500))
        latencies.append(write_latency_us(lab, ROUTE, iterations=1000))
    lab.heal()
    our_rates = [1000 * median_over_flows(probe, "throughput", "gbps") for probe in probes]
    our_latencies = [median_over_flows(probe, "latency", "p50_us") for probe in probes]
    return [
        Figure("unshaped Mb/s", our_rates, rates, lowest=0.95),
        Figure("median latency, us", our_latencies, latencies, highest=1.1),
    ]


def faulty(lab: Lab, folder: Path, runs: int) -> Iterator[Figure]:
    for name, fault, limit_s in (
        ("lossy link", ("loss", "n1:rxe0:1", "tx", 0.01), 20),
        ("slow link", ("slow", "n1:rxe0:1", "tx", 0.85), 20),
        ("black-holed port", ("blackhole", "n1:rxe0:1"), 15),
    ):
        lab.fault(*fault)
        elapsed = [probe_for("fault", lab, folder).report.data["elapsed_s"] for _ in range(runs)]
        lab.heal()
        yield Figure(f"elapsed_s, {name}", elapsed, highest=limit_s)


PARTS = {"shaped": shaped, "unshaped": unshaped, "faulty": faulty}


def compare(lab: Lab, folder: Path, options: argparse.Namespace) -> bool:
    figures: list[Figure] = []
    for part in [PARTS[options.only]] if options.only else PARTS.values():
        for figure in part(lab, folder, options.runs):
            benchmark.progress("  ".join(figure.row()))
            figures.append(figure)
    print(f"Median (range) of {options.runs} runs; the ratio is the median over paired runs.")
    benchmark.print_table([["", "fabric-probe", "perftest", "ratio", "target", ""], *(item.row() for item in figures)])
    return all(figure.met for figure in figures)


if __name__ == "__main__":
    benchmark.main(compare, __doc__, runs=5, runs_help="runs behind each figure", parts=list(PARTS))
