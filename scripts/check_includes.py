"""Fails on an include that goes against the layering of the source folders.

Usage: check_includes.py ROOT
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

MAY_INCLUDE: dict[str, set[str]] = {
    "support": set(),
    "record": {"support"},
    "topology": {"support", "record"},
    "probes": {"support", "record", "topology"},
    "diagnosis": {"support", "record"},
    "triage": {"support", "record", "diagnosis"},
    "reports": {"support", "record"},
    "runner": {"support", "record", "topology", "probes", "diagnosis", "triage", "reports"},
}
PROJECT_FOLDERS = {*MAY_INCLUDE, "tests"}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def included_folder(source: Path, name: str) -> str:
    """The top folder that an include in SOURCE, a path from the root, leads to."""
    path = source.parent / name if name.startswith(".") else Path(name)
    return Path(os.path.normpath(path)).parts[0]


def violations(root: Path) -> Iterator[str]:
    for folder, allowed in MAY_INCLUDE.items():
        forbidden = PROJECT_FOLDERS - allowed - {folder}
        for path in sorted((root / folder).rglob("*.[ch]pp")):
            source = path.relative_to(root)
            for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
                include = INCLUDE.match(line)
                if include and included_folder(source, include[1]) in forbidden:
                    choices = ", ".join(sorted(allowed)) or "no other folder"
                    yield f"{source}:{number}: {folder}/ must not include {include[1]}; it may include {choices}"


def main(root: Path) -> int:
    found = list(violations(root))
    for message in found:
        print(message, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
