"""Drives the lab tool from Python, for the lab tests and benchmarks."""

import contextlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

TOOL = Path(__file__).resolve().parent / "tool" / "lab"
NODES = ("n0", "n1", "n2", "n3")
DEVICES = ("rxe0", "rxe1")
SHAPED_GBPS = 0.020
SHAPE = {"nodes": str(len(NODES)), "rails": str(len(DEVICES)), "rate": "20mbit", "pcie": "yes"}
COMMAND_LIMIT_S = 600


class LabError(Exception):
    """The lab itself failed, or something that was awaited never happened."""


def links_of(nodes: Sequence[str] = NODES) -> list[str]:
    return [f"{node}:{device}:1" for node in nodes for device in DEVICES]


def wait_until(condition: Callable[[], bool], limit_s: float) -> bool:
    deadline = time.monotonic() + limit_s
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


@dataclass(frozen=True)
class Lab:
    name: str = os.environ.get("FABRIC_PROBE_LAB", "fabric-probe-lab")

    @property
    def shared(self) -> Path:
        """The folder that the host and all guests can write to."""
        return Path("/run", self.name, "shared")

    @property
    def environment(self) -> dict[str, str]:
        return {**os.environ, "FABRIC_PROBE_LAB": self.name}

    def attempt(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [TOOL, *map(str, arguments)],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=COMMAND_LIMIT_S,
            check=False,
        )

    def run(self, *arguments: object) -> str:
        done = self.attempt(*arguments)
        if done.returncode != 0:
            raise LabError(f"lab {' '.join(map(str, arguments))} exited with {done.returncode}:\n{done.stderr}")
        return done.stdout

    def fault(self, *arguments: object) -> None:
        self.run("fault", *arguments)

    def heal(self) -> None:
        self.run("heal")

    def shell(self, node: str, script: str) -> str:
        return self.run("exec", node, "sh", "-c", script)

    def status(self) -> dict[str, str]:
        return dict(line.split(": ", 1) for line in self.attempt("status").stdout.splitlines())

    def leftovers(self, nodes: Sequence[str]) -> list[str]:
        """The processes and queue pairs of a probe that are still there once its nodes have had time to clear up."""
        script = "grep -sx fabric-probe /proc/[0-9]*/comm; rdma resource show qp | grep -v 'type GSI'; true"
        found: list[str] = []

        def is_clear() -> bool:
            found[:] = [f"{node}: {line}" for node in nodes for line in self.shell(node, script).splitlines()]
            return not found

        wait_until(is_clear, limit_s=15)
        return found

    def watch_rails(self) -> None:
        """Starts counting the rdma (RoCE) and control (TCP) packets on the rails, until the next heal."""
        for name, match in (("rdma", "udp dport 4791"), ("control", "meta l4proto tcp")):
            self._nft(f"add counter bridge lab {name}")
            for port in (f"{node}r{rail}-tx" for node in NODES for rail in range(len(DEVICES))):
                self._nft(f'insert rule bridge lab faults oifname "{port}" {match} counter name {name}')

    def rail_packets(self) -> dict[str, int]:
        entries = json.loads(self._nft("list counters"))["nftables"]
        return {entry["counter"]["name"]: entry["counter"]["packets"] for entry in entries if "counter" in entry}

    def _nft(self, command: str) -> str:
        return subprocess.check_output(["ip", "netns", "exec", self.name, "nft", "--json", command], text=True)


@contextlib.contextmanager
def standard_lab() -> Iterator[Lab]:
    """A healthy lab of SHAPE. One that is already up is borrowed and left up; otherwise one is booted and removed."""
    # SIGTERM must unwind too. SIGINT is ignored in a background job, which children would inherit and so miss Ctrl-C.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.default_int_handler)
    lab = Lab()
    status = lab.status()
    borrowed = status.get("state") == "up"
    if borrowed and not SHAPE.items() <= status.items():
        raise LabError(f"the lab that is up is not {SHAPE}; stop it with ./dev lab down")
    if not borrowed:
        lab.run("up", "--nodes", SHAPE["nodes"], "--rails", SHAPE["rails"], "--rate", SHAPE["rate"], "--pcie")
    try:
        lab.heal()
        yield lab
    finally:
        lab.run("heal" if borrowed else "down")
