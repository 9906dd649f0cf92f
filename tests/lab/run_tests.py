"""Runs the lab tests in one lab. Arguments go to unittest, such as -k NAME."""

import sys
import unittest
from pathlib import Path

from lab import LabError, standard_lab


def main(arguments: list[str]) -> int:
    discovery = ["run_tests", "discover", "--verbose", "--start-directory", str(Path(__file__).parent), *arguments]
    with standard_lab():
        result = unittest.main(module=None, argv=discovery, exit=False).result
    if result.testsRun == 0:
        print("error: no lab test has such a name", file=sys.stderr)
        return 64
    return 0 if result.wasSuccessful() else 1


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except LabError as error:
        sys.exit(f"error: {error}")
