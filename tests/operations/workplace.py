"""What these tests share: the program, a scratch home, and small sysfs trees."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CONFIGS = ROOT / "configs"
PROGRAM = Path(os.environ.get("FABRIC_PROBE_BIN", ROOT / "build/bin/fabric-probe")).resolve()
BUILD = PROGRAM.parents[1]
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300, check=False, **options)


def succeed(*command, **options):
    outcome = run(*command, **options)
    assert outcome.returncode == 0, f"{command} exited {outcome.returncode}:\n{outcome.stdout}{outcome.stderr}"
    return outcome.stdout


def write(file, text, executable=False):
    """Whole or not at all, since a daemon may be reading it."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(file.name + ".new")
    draft.write_text(text)
    draft.chmod(0o755 if executable else 0o644)
    draft.replace(file)
    return file


def write_sysfs(root, second_port="4: ACTIVE"):
    """Two 400G InfiniBand adapters."""
    for number, state in enumerate(["4: ACTIVE", second_port]):
        files = {
            "state": state,
            "link_layer": "InfiniBand",
            "rate": "400 Gb/sec (4X NDR)",
            "gids/0": f"fe80:0000:0000:0000:0200:0000:0000:000{number + 1}",
            "counters/link_downed": "0",
            "hw_counters/packet_seq_err": "0",
        }
        for name, text in files.items():
            write(root / f"class/infiniband/mlx5_{number}/ports/1" / name, text + "\n")
    return root


class ScratchCase(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        write(self.folder / ".config/fabric-probe/fabric-probe.conf", "")
        self.environment = {"HOME": str(self.folder), "PATH": f"{self.folder}/bin:{PROGRAM.parent}:{SYSTEM_PATH}"}

    def stand_in(self, name, script):
        write(self.folder / "bin" / name, f"#!/bin/sh\n{script}\n", executable=True)
