"""Runs the lab tests, in one lab for each shape that they need."""

import argparse
import sys
import unittest
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmark import positive
from case import LabCase
from lab import FLAT, LabError, Shape, healthy_lab

# A host that stalls really slows the guests' links. More failures than this in one lab are not chance.
MOST_SECOND_RUNS = 2


def flatten(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for item in suite:
        yield from flatten(item) if isinstance(item, unittest.TestSuite) else [item]


def tests_by_shape(names: Sequence[str], left_out: str | None) -> dict[Shape, list[unittest.TestCase]]:
    loader = unittest.TestLoader()
    loader.testNamePatterns = [name if "*" in name else f"*{name}*" for name in names] or None
    groups: dict[Shape, list[unittest.TestCase]] = {}
    for test in flatten(loader.discover(str(Path(__file__).parent))):
        if left_out and left_out in test.id():
            continue
        groups.setdefault(getattr(test, "shape", FLAT), []).append(test)  # a failed import has no shape
    return groups


def failures_in(tests: Sequence[unittest.TestCase]) -> set[str]:
    result = unittest.TextTestRunner(verbosity=2).run(unittest.TestSuite(tests))
    return {getattr(test, "test_case", test).id() for test, _ in result.failures + result.errors}  # or its subtest


def passes(shape: Shape, tests: Sequence[unittest.TestCase], repeats: int | None) -> bool:
    with healthy_lab(shape) as lab:
        LabCase.lab = lab
        failed = failures_in([*tests] * (repeats or 1))
        again = [test for test in tests if test.id() in failed]
        if repeats is None and 0 < len(failed) == len(again) <= MOST_SECOND_RUNS:
            print(f"warning: running again, in case the host stalled: {', '.join(sorted(failed))}", file=sys.stderr)
            failed = failures_in(again)
        return not failed


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev test lab", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="run only the tests whose names contain a NAME")
    parser.add_argument("--repeat", type=positive, metavar="N", help="run them N times in one lab; each must pass")
    parser.add_argument("--except", dest="left_out", metavar="NAME", help="leave out those whose names contain NAME")
    options = parser.parse_intermixed_args()
    groups = tests_by_shape(options.names, options.left_out)
    if not groups:
        print("error: no lab test has such a name", file=sys.stderr)
        return 64
    failed = [shape for shape, tests in groups.items() if not passes(shape, tests, options.repeat)]
    for shape in failed:
        print(f"error: tests failed in the lab of {' '.join(map(str, shape.up_options()))}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except LabError as error:
        sys.exit(f"error: {error}")
