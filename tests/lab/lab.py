"""Drives the lab tool from Python, for the lab tests and benchmarks."""

import contextlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

TOOL = Path(__file__).resolve().parent / "tool" / "lab"
NODES = ("n0", "n1", "n2", "n3")
DEVICES = ("rxe0", "rxe1")
SHAPED_GBPS = 0.020
RDMA_PACKETS = "udp dport 4791"
COMMAND_LIMIT_S = 600


class LabError(Exception):
    """The lab itself failed, or something that was awaited never happened."""


@dataclass(frozen=True)
class End:
    """One end of a cable between switches, as the map and a finding give it."""

    switch: str
    port: str
    address: str


@dataclass(frozen=True)
class Shape:
    nodes: int
    rails: int
    leaves: int = 1
    spines: int = 0
    cables: int = 0
    rate_mbit: int = 20
    pcie: bool = False

    @property
    def hosts(self) -> list[str]:
        return [f"n{node}" for node in range(self.nodes)]

    @property
    def links(self) -> list[str]:
        return [f"{host}:rxe{rail}:1" for host in self.hosts for rail in range(self.rails)]

    @property
    def uplinks(self) -> list[str]:
        per_leaf = self.spines * self.cables
        return [f"leaf{leaf}/{uplink}" for leaf in range(self.leaves * self.rails) for uplink in range(per_leaf)]

    def ends_of(self, uplink: str, direction: str) -> tuple["End", "End"]:
        """The two ends of an uplink such as leaf0/2. The one that sends in that direction is first."""
        leaf, number = map(int, uplink.removeprefix("leaf").split("/"))
        lower = End(f"leaf{leaf}", f"uplink{number}", f"10.78.{leaf}.{4 * number + 1}")
        upper = End(f"spine{number // self.cables}", f"leaf{leaf}u{number}", f"10.78.{leaf}.{4 * number + 2}")
        return (upper, lower) if direction == "rx" else (lower, upper)

    def loopback_of(self, switch: str) -> str:
        """What it answers from after `fault unnumbered`."""
        return f"10.79.{int(switch.startswith('spine'))}.{int(switch.lstrip('leafspin')) + 1}"

    def up_options(self) -> list[object]:
        options: list[object] = ["--nodes", self.nodes, "--rails", self.rails, "--rate", f"{self.rate_mbit}mbit"]
        if self.spines:
            options += ["--leaves", self.leaves, "--spines", self.spines, "--cables", self.cables]
        return [*options, "--pcie"] if self.pcie else options

    def matches(self, status: Mapping[str, str]) -> bool:
        expected = {name: str(getattr(self, name)) for name in ("nodes", "rails", "leaves", "spines", "cables")}
        expected["pcie"] = "yes" if self.pcie else "no"
        expected["rate"] = f"{self.rate_mbit}mbit"
        expected["uplink_rate"] = expected["rate"] if self.spines else "none"
        return expected.items() <= status.items()


FLAT = Shape(nodes=len(NODES), rails=len(DEVICES), pcie=True)
LEAF_SPINE = Shape(nodes=6, rails=1, leaves=3, spines=3, cables=1)


def uplink_queue(uplink: str, direction: str) -> str:
    """The interface that one direction of an uplink such as leaf0/2 leaves by."""
    return f"{uplink.replace('/', 'u')}-{direction}"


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

    def write_map(self, folder: Path) -> Path:
        path = folder / "fabric-map.csv"
        path.write_text(self.run("map"))
        return path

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
        queues = [f"{node}r{rail}-tx" for node in NODES for rail in range(len(DEVICES))]
        self.watch("rdma", queues, RDMA_PACKETS)
        self.watch("control", queues, "meta l4proto tcp")

    def watch(self, name: str, queues: Sequence[str], match: str) -> None:
        """Counts the packets bound for QUEUES that match, before any fault drops them, until the next heal."""
        self._nft(f"add counter bridge lab {name}")
        for queue in queues:
            self._nft(f'insert rule bridge lab faults oifname "{queue}" {match} counter name {name}')

    def take_packet_counts(self) -> dict[str, int]:
        """What each watch has counted since the last call."""
        entries = json.loads(self._nft("reset counters"))["nftables"]
        return {entry["counter"]["name"]: entry["counter"]["packets"] for entry in entries if "counter" in entry}

    def _nft(self, command: str) -> str:
        return subprocess.check_output(["ip", "netns", "exec", self.name, "nft", "--json", command], text=True)


@contextlib.contextmanager
def healthy_lab(shape: Shape) -> Iterator[Lab]:
    """Borrows a lab that is up in this shape. Otherwise one is booted, beside any of another shape, and removed."""
    # SIGTERM must unwind too. SIGINT is ignored in a background job, which children would inherit and so miss Ctrl-C.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.default_int_handler)
    lab = Lab()
    status = lab.status()
    borrowed = shape.matches(status)
    if not borrowed:
        if status.get("state") == "up":
            lab = Lab(f"{lab.name}-spare")
        lab.run("up", *shape.up_options())
    try:
        lab.heal()
        yield lab
    finally:
        lab.run("heal" if borrowed else "down")
