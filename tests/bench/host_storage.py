"""What stored runs cost: `history` over a year of them, and `ticket` and `report` on one large nightly."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path

RAILS, YEAR_RUNS, YEAR_NODES, NIGHTLY_NODES, REAL_RUNS = 8, 365, 128, 512, 6
HISTORY_TARGET_S, TICKET_TARGET_S = 3, 5
LINK = "n7:mlx5_3:1"
LOSSY = {"kind": "loss", "link": LINK, "direction": "tx", "value": 0.0001}


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mib: float


class Workplace:
    """Runs the program in a scratch folder that is also its home."""

    def __init__(self, folder: Path, repeats: int) -> None:
        self.folder, self.repeats = folder, repeats
        self.program = Path(os.environ["FABRIC_PROBE_BIN"]).resolve()
        self.output = folder / "output"
        (folder / ".config/fabric-probe").mkdir(parents=True)
        (folder / ".config/fabric-probe/fabric-probe.conf").touch()

    def run(self, *arguments: object) -> Cost:
        started = time.monotonic()
        with self.output.open("w") as output:
            command = [str(word) for word in (self.program, *arguments)]
            child = subprocess.Popen(command, stdout=output, cwd=self.folder, env={"HOME": str(self.folder)})
            _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in (0, 1, 2):
            sys.exit(f"error: {' '.join(command)} exited {child.returncode}")
        return Cost(time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)

    def simulate(self, name: str, profile: str, **scenario: object) -> Path:
        (self.folder / "scenario.json").write_text(json.dumps({"rails": RAILS, "hardware_seed": 1, **scenario}))
        self.run("--per-link", "--simulate", "scenario.json", "--profile", profile, "--out", name)
        return self.folder / name

    def measure(self, label: str, expected: str, *arguments: object, repeats: int | None = None) -> Cost:
        """Prints the median cost of a command whose output must hold EXPECTED."""
        costs = sorted((self.run(*arguments) for _ in range(repeats or self.repeats)), key=lambda cost: cost.cpu_s)
        if expected not in self.output.read_text():
            sys.exit(f"error: {label} did not print '{expected}'")
        cost = costs[len(costs) // 2]
        print(f"{label:44}{cost.wall_s:8.2f}{cost.cpu_s:8.2f}{cost.peak_mib:10.0f}", flush=True)
        return cost


def restamp(run: Path, copy: Path, started: datetime) -> None:
    """`history` reads only the summary, and checks the journal's size and time. So copies share their journal."""
    copy.mkdir(parents=True)
    (copy / "record.jsonl").hardlink_to(run / "record.jsonl")
    heading, rest = (run / "summary.jsonl").read_text().split("\n", 1)
    stamp = started.isoformat(timespec="milliseconds")
    (copy / "summary.jsonl").write_text(json.dumps({**json.loads(heading), "started": stamp}) + "\n" + rest)


def print_sizes(what: str, run: Path) -> None:
    sizes = {file.name: file.stat().st_size / 2**20 for file in sorted(run.iterdir())}
    print(f"  {what}: {sum(sizes.values()):.1f} MiB;", ", ".join(f"{name} {size:.1f}" for name, size in sizes.items()))


def meets(what: str, cost: Cost, target_s: float) -> bool:
    met = cost.cpu_s <= target_s
    print(f"{'met' if met else 'MISSED'}: {what} takes {cost.cpu_s:.1f} s of CPU; the target is at most {target_s:g}")
    return met


def time_a_year(place: Workplace) -> bool:
    runs = [
        place.simulate(f"real/{seed}", "prejob", nodes=YEAR_NODES, seed=seed, faults=[LOSSY] if seed == 1 else [])
        for seed in range(1, REAL_RUNS + 1)
    ]
    now = datetime.now(timezone.utc)
    for age in range(YEAR_RUNS):
        restamp(runs[age % REAL_RUNS], place.folder / f"year/{age}", now - timedelta(days=age))
    print_sizes(f"a pre-job run of {YEAR_NODES * RAILS:,} links", runs[0])
    cost = place.measure(f"history over {YEAR_RUNS} such runs", f"{YEAR_RUNS} runs", "history", "year")
    return meets("history", cost, HISTORY_TARGET_S)


def time_a_nightly(place: Workplace) -> bool:
    run = place.simulate("runs/nightly", "nightly", nodes=NIGHTLY_NODES, faults=[LOSSY])
    print_sizes(f"a nightly of {NIGHTLY_NODES} nodes by {RAILS} rails", run)
    ticket = ("ticket", run, "--link", LINK, "--out", "ticket.tar.gz")
    cost = place.measure("ticket on it", LINK, *ticket)
    place.measure("report on it", LINK, "report", run)
    place.measure("compressing its journal", "1 journal", "history", "runs", "--compress-after", 0, repeats=1)
    print_sizes("compressed", run)
    place.measure("ticket on that", LINK, *ticket)
    return meets("ticket", cost, TICKET_TARGET_S)


def main() -> None:
    parts: dict[str, Callable[[Workplace], bool]] = {"year": time_a_year, "nightly": time_a_nightly}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, choices=range(1, 100), default=3, metavar="N", help="of each command (default: 3)")
    parser.add_argument("--only", choices=parts, help="run just this part")
    options = parser.parse_args()
    print(f"{f'SIMULATED runs; the median of {options.runs}':44}  wall s   CPU s  peak MiB")
    met = []
    for name in [options.only] if options.only else parts:
        with tempfile.TemporaryDirectory() as folder:
            met.append(parts[name](Workplace(Path(folder), options.runs)))
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
