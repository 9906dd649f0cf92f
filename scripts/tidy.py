"""Runs clang-tidy on the given sources through the build's unity files, so that heavy headers are parsed once.

Usage: tidy.py BUILD_FOLDER SOURCE...
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def sources_in(unit: Path) -> set[Path]:
    """The sources that one entry of the compilation database stands for."""
    if unit.parent.name != "Unity":
        return {unit}
    return {Path(name) for name in re.findall(r'^#include "(.+)"', unit.read_text(), re.MULTILINE)}


def units_to_check(build: Path, sources: set[Path]) -> list[Path]:
    """Largest first, so that the jobs end together."""
    database = json.loads((build / "compile_commands.json").read_text())
    units: dict[Path, set[Path]] = {}
    unchecked = set(sources)
    for entry in database:
        unit = Path(entry["file"])
        if members := sources_in(unit) & unchecked:
            units[unit] = members
            unchecked -= members
    # Sources outside this build, such as the fuzzers, are checked alone, with the flags of their nearest neighbour.
    # Those that need the optional CUDA Toolkit cannot be parsed where the build has none.
    has_cuda = any("cuda" in flag for entry in database for flag in re.findall(r"-isystem (\S+)", entry["command"]))
    for source in sorted(unchecked):
        if not has_cuda and "#include <cuda" in source.read_text():
            print(f"not checked without the CUDA Toolkit: {source}", file=sys.stderr)
        else:
            units[source] = {source}
    return sorted(units, key=lambda unit: -sum(source.stat().st_size for source in units[unit]))


def is_clean(build: Path, unit: Path) -> bool:
    # The database holds GCC's flags. Compiler warnings are the builds' business, with each compiler's own flags.
    command = ["clang-tidy-19", "--quiet", "-p", str(build), "--extra-arg=-w", str(unit)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout, end="", flush=True)
    return done.returncode == 0


def main(arguments: list[str]) -> int:
    build = Path(arguments[0])
    units = units_to_check(build, {Path(name) for name in arguments[1:]})
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = list(pool.map(lambda unit: is_clean(build, unit), units))
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
