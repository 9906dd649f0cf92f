"""Runs fabric-probe in the lab and reads what it leaves."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from lab import COMMAND_LIMIT_S, NODES, TOOL, Lab, LabError, wait_until

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("FABRIC_PROBE_BIN", ROOT / "build/bin/fabric-probe")).resolve()

HOST_SCOPES = ("link", "node", "gpu-path")
BAD_STATUSES = ("suspect", "degraded", "down")

Json = dict[str, Any]


class Blame(NamedTuple):
    """What a finding accuses, without its prose."""

    code: str
    scope: str
    severity: str
    links: tuple[str, ...] = ()
    direction: str | None = None


def link_fault(code: str, link: str, direction: str | None) -> Blame:
    return Blame(code, "link", "fault", (link,), direction)


@dataclass(frozen=True)
class Report:
    """A result.json, or the output of --format json."""

    data: Json

    @property
    def links(self) -> dict[str, Json]:
        return {link["id"]: link for link in self.data["links"]}

    @property
    def statuses(self) -> dict[str, str]:
        return {name: link["status"] for name, link in self.links.items()}

    @property
    def findings(self) -> list[Json]:
        """All but the notes, which a healthy run may have too."""
        return [finding for finding in self.data["findings"] if finding["severity"] != "note"]

    @property
    def blames(self) -> list[Blame]:
        return [
            Blame(item["code"], item["scope"], item["severity"], tuple(sorted(item["links"])), item["direction"])
            for item in self.findings
        ]

    @property
    def host_accusations(self) -> list[str]:
        """Each finding or status that would send an operator to a host."""
        findings = [
            f"{item['code']} {item['scope']} {item['severity']} on {','.join(item['links'] or item['hosts'])}"
            for item in self.findings
            if item["hosts"] or item["scope"] in HOST_SCOPES
        ]
        return findings + [f"{link} is {status}" for link, status in self.statuses.items() if status in BAD_STATUSES]


@dataclass(frozen=True)
class Launch:
    """How mpirun is called. Like a user's bare mpirun, it leaves MPI's choice of interface to the program."""

    nodes: Sequence[str] = NODES
    ranks_per_node: int = 1
    timeout_s: int = 120
    mpirun_options: Sequence[str] = ()

    def arguments(self) -> list[str]:
        placement = ["--on", ",".join(self.nodes), "--ranks-per-node", str(self.ranks_per_node)]
        return ["mpirun", *placement, "--timeout", str(self.timeout_s), "--any-interface", *self.mpirun_options]


def run_on_host(*arguments: object) -> subprocess.CompletedProcess[str]:
    """For the commands that need no RDMA, such as report and baseline."""
    command = [PROGRAM, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=COMMAND_LIMIT_S, check=False)


class Probe:
    """One `mpirun fabric-probe --per-link`, which starts at once. All its files are in a new folder under PARENT."""

    def __init__(self, lab: Lab, parent: Path, options: Sequence[object] = (), launch: Launch = Launch()) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="probe-", dir=parent))
        self.run_folder = self.folder / "run"
        self.wall_s = 0.0
        out = [] if "--out" in options else ["--out", self.run_folder]
        # No earlier run, baseline or config file may reach this one.
        isolation = ["-x", f"XDG_STATE_HOME={self.folder}/state", "-x", f"XDG_CONFIG_HOME={self.folder}/config"]
        command = [TOOL, *launch.arguments(), *isolation, PROGRAM, "--per-link", *out, *map(str, options)]
        self._started = time.monotonic()
        with (self.folder / "stdout").open("w") as stdout, (self.folder / "stderr").open("w") as stderr:
            self._process = subprocess.Popen(
                command, env=lab.environment, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
            )

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    @property
    def exit_code(self) -> int:
        return self._process.returncode

    @property
    def stdout(self) -> str:
        return (self.folder / "stdout").read_text()

    @property
    def stderr(self) -> str:
        return (self.folder / "stderr").read_text()

    @property
    def has_report(self) -> bool:
        return (self.run_folder / "result.json").exists()

    @property
    def report(self) -> Report:
        if not self.has_report:
            raise LabError(f"the run left no result.json; mpirun exited with {self.exit_code}:\n{self.stderr}")
        return Report(json.loads((self.run_folder / "result.json").read_text()))

    def flows(self) -> list[Json]:
        """The samples in the journal so far."""
        journal = self.run_folder / "record.jsonl"
        whole_lines = journal.read_bytes().split(b"\n")[:-1] if journal.exists() else []
        return [entry for entry in map(json.loads, whole_lines) if entry.get("kind") == "flow"]

    def await_flows(self) -> None:
        """Returns once the first round is in the journal, which is while the second is on the wire."""
        wait_until(lambda: bool(self.flows()) or not self.running, COMMAND_LIMIT_S)
        if not self.running:
            raise LabError(f"the run ended, with {self.exit_code}, before it could be disturbed:\n{self.stderr}")

    def signal_launcher(self, number: int) -> None:
        self._process.send_signal(number)

    def finish(self) -> "Probe":
        self._process.wait(COMMAND_LIMIT_S)
        self.wall_s = self.wall_s or time.monotonic() - self._started
        return self

    def judge_again(self) -> tuple[int, Report]:
        done = run_on_host("report", self.run_folder, "--format", "json")
        if not done.stdout:
            raise LabError(f"report printed nothing and exited with {done.returncode}:\n{done.stderr}")
        return done.returncode, Report(json.loads(done.stdout))
