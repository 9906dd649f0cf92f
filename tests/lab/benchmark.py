"""What the lab benchmarks share: options, a lab with a scratch folder, and printing a table."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from lab import FLAT, Lab, LabError, Shape, healthy_lab
from probe import Probe

Benchmark = Callable[[Lab, Path, argparse.Namespace], bool]


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def seeded_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seed", type=int, default=1, help="for any random choices (default: 1)")
    return parser


def main(
    benchmark: Benchmark, description: str | None, runs: int, runs_help: str, parts: Sequence[str] = ()
) -> NoReturn:
    """Runs BENCHMARK in the flat lab, with the usual options."""
    parser = seeded_parser(description)
    parser.add_argument("--runs", type=positive, default=runs, help=f"{runs_help} (default: {runs})")
    if parts:
        parser.add_argument("--only", choices=parts, help="run just this part")
    run(benchmark, FLAT, parser.parse_args())


def run(benchmark: Benchmark, shape: Shape, options: argparse.Namespace) -> NoReturn:
    """Runs BENCHMARK in a healthy lab, and exits with 1 unless it says that it met its targets."""
    try:
        with healthy_lab(shape) as lab, tempfile.TemporaryDirectory(dir=lab.shared) as folder:
            met = benchmark(lab, Path(folder), options)
    except LabError as error:
        sys.exit(f"error: {error}")
    sys.exit(0 if met else 1)


def progress(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def keep(probe: Probe) -> str:
    """Copies a run that went wrong out of the lab, and returns where."""
    return shutil.copytree(probe.folder, tempfile.mkdtemp(prefix="fabric-probe-failed-"), dirs_exist_ok=True)


def share(hits: Sequence[bool]) -> str:
    return f"{sum(hits)}/{len(hits)}"


def print_table(rows: Sequence[Sequence[object]]) -> None:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows)]
    for row in rows:
        print("  ".join(str(cell).ljust(width) for cell, width in zip(row, widths)).rstrip())
