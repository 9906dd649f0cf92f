"""Debian's perftest in the lab: the independent yardstick."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from lab import Lab, LabError

IPV4_GID_INDEX = 1
TWO_SECONDS = ("-s", 16384, "-t", 8, "-n", 300)  # of writes, at the shaped rate
_tcp_ports = itertools.cycle(range(18600, 19600))


class Route(NamedTuple):
    sender: str
    receiver: str
    device: str


def _run_pair(lab: Lab, tool: str, route: Route, options: Sequence[object], limit_s: int) -> str:
    port = next(_tcp_ports)
    command = f"timeout {limit_s} {tool} -d {route.device} -x {IPV4_GID_INDEX} -F -p {port} "
    command += " ".join(map(str, options))
    listening = f"grep -q ':{port:04X} 0*:0000 0A' /proc/net/tcp /proc/net/tcp6"
    lab.shell(route.receiver, f"{command} >/dev/null 2>&1 & until {listening}; do kill -0 $! || exit; sleep 0.05; done")
    return lab.shell(route.sender, f"{command} {route.receiver}")


def write_gbps(lab: Lab, route: Route, *options: object, limit_s: int = 60) -> float:
    return float(_run_pair(lab, "ib_write_bw", route, ["--report_gbits", "--output=bandwidth", *options], limit_s))


def write_latency_us(lab: Lab, route: Route, iterations: int) -> float:
    """The median, which perftest calls t_typical."""
    output = _run_pair(lab, "ib_write_lat", route, ["-n", iterations], limit_s=60)
    rows = [line.split() for line in output.splitlines()]
    for header, values in zip(rows, rows[1:]):
        if "t_typical[usec]" in header:
            return float(values[header.index("t_typical[usec]")])
    raise LabError(f"ib_write_lat printed no median:\n{output}")
