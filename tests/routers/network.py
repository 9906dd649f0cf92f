"""Two leaves, three spines and three hosts, each a network namespace without a name or a route out."""

import ctypes
import os
import socket
import struct
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

CLONE_NEWNET = 0x40000000
ALL_PROTOCOLS = 3
ROCE_PORT = 4791
SPINES = 3
LIBC = ctypes.CDLL(None, use_errno=True)
os.environ["PATH"] += ":/usr/sbin:/sbin"


@dataclass(frozen=True)
class Packet:
    """A UDP packet as it came in by a port."""

    port: str
    hop_limit: int
    traffic_class: int
    flow_label: int
    source_port: int
    destination_port: int
    payload: bytes


def checked(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


class Namespace:
    """It lasts as long as its descriptor, so a killed test leaves nothing behind."""

    def __init__(self) -> None:
        self.descriptor: int | None = None
        with self.entered():
            self.descriptor = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
            self.tap = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(ALL_PROTOCOLS))
        self.tap.setblocking(False)
        self.path = f"/proc/{os.getpid()}/fd/{self.descriptor}"
        self.commands = ["link set lo up"]
        for setting in ("ipv4/conf/all/rp_filter", "ipv4/conf/default/rp_filter", "ipv6/conf/default/accept_dad"):
            self.set(setting, 0)

    @contextmanager
    def entered(self) -> Iterator[None]:
        home = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        try:
            checked(LIBC.unshare(CLONE_NEWNET) if self.descriptor is None else LIBC.setns(self.descriptor, 0))
            yield
        finally:
            LIBC.setns(home, 0)
            os.close(home)

    def set(self, setting: str, value: int) -> None:
        with self.entered():
            Path("/proc/sys/net", setting).write_text(str(value))

    def run(self, *command: str, lines: str = "") -> None:
        with self.entered():
            subprocess.run(command, input=lines, text=True, check=True)

    def configure(self) -> None:
        self.run("ip", "-batch", "-", lines="\n".join(self.commands) + "\n")
        self.commands = []

    def filter(self, hook: str, rule: str) -> None:
        chain = f"chain {hook} {{\n type filter hook {hook} priority 0\n {rule}\n }}"
        self.run("nft", "-f", "-", lines=f"table inet test {{\n {chain}\n }}\n")

    def take_arrivals(self) -> list[Packet]:
        packets = []
        while True:
            try:
                data, (port, protocol, kind, *_) = self.tap.recvfrom(2000)
            except BlockingIOError:
                return packets
            if kind != socket.PACKET_HOST:
                continue
            if protocol == 0x0800 and data[9] == socket.IPPROTO_UDP:
                packets.append(Packet(port, data[8], data[1], 0, *struct.unpack("!HH", data[20:24]), data[28:]))
            elif protocol == 0x86DD and data[6] == socket.IPPROTO_UDP:
                word = int.from_bytes(data[:4], "big")
                ports = struct.unpack("!HH", data[40:44])
                packets.append(Packet(port, data[7], word >> 20 & 0xFF, word & 0xFFFFF, *ports, data[48:]))

    def close(self) -> None:
        self.tap.close()
        os.close(self.descriptor)


class Network:
    """`source` and `near` are routed by leaf 0, and `far` by leaf 1."""

    def __init__(self, ipv6: bool) -> None:
        self.ipv6 = ipv6
        self.hosts = {name: Namespace() for name in ("source", "near", "far")}
        self.leaves = [Namespace() for _ in range(2)]
        self.spines = [Namespace() for _ in range(SPINES)]
        self.everything = [*self.hosts.values(), *self.leaves, *self.spines]
        for router in self.leaves + self.spines:
            self.make_router(router)
        for subnet, (host, leaf) in enumerate(zip(self.hosts.values(), (0, 0, 1)), start=1):
            self.cable(subnet, self.leaves[leaf], f"host{subnet}", host, "eth0")
            host.commands.append(f"route add default via {self.address(subnet, 1)}")
        for number, leaf in enumerate(self.leaves):
            hops = ""
            for index, spine in enumerate(self.spines):
                subnet = self.uplink_subnet(number, index)
                self.cable(subnet, leaf, f"up{index}", spine, f"down{number}")
                hops += f" nexthop via {self.address(subnet, 2)}"
                for behind in ((1, 2), (3,))[number]:
                    spine.commands.append(f"route add {self.address(behind, 2)} via {self.address(subnet, 1)}")
            leaf.commands.append(f"route add {'fd00::/16' if ipv6 else '10.0.0.0/8'}{hops}")
        for namespace in self.leaves + self.spines + list(self.hosts.values()):
            namespace.configure()

    def make_router(self, router: Namespace) -> None:
        family = "ipv6" if self.ipv6 else "ipv4"
        router.set(f"{family}/conf/all/forwarding", 1)
        router.set(f"{family}/fib_multipath_hash_policy", 3)
        router.set(f"{family}/fib_multipath_hash_fields", 0x3F)  # addresses, protocol, flow label and ports
        router.set("ipv4/icmp_errors_use_inbound_ifaddr", 1)

    def cable(self, subnet: int, first: Namespace, first_port: str, second: Namespace, second_port: str) -> None:
        """Neighbours are set by hand, so that no first packet waits for them."""
        macs = [f"02:00:00:00:{subnet:02x}:0{end}" for end in (1, 2)]
        peer = f"peer {second_port} address {macs[1]} netns {second.path}"
        first.commands.append(f"link add {first_port} address {macs[0]} type veth {peer}")
        for end, (namespace, port) in enumerate(((first, first_port), (second, second_port))):
            namespace.commands += [
                f"address add {self.address(subnet, 1 + end)}/{64 if self.ipv6 else 24} dev {port}",
                f"link set {port} up",
                f"neighbour add {self.address(subnet, 2 - end)} lladdr {macs[1 - end]} dev {port}",
            ]

    @staticmethod
    def uplink_subnet(leaf: int, spine: int) -> int:
        return 10 * (leaf + 1) + spine

    def address(self, subnet: int, end: int) -> str:
        return f"fd00:{subnet}::{end}" if self.ipv6 else f"10.0.{subnet}.{end}"

    def host_address(self, name: str) -> str:
        return self.address(1 + list(self.hosts).index(name), 2)

    def spine_of_data(self, flow_label: int) -> int:
        """Sends what an adapter would to `far`, and sees which way it goes."""
        for namespace in self.everything:
            namespace.take_arrivals()
        with self.hosts["source"].entered():
            sender = socket.socket(socket.AF_INET6 if self.ipv6 else socket.AF_INET, socket.SOCK_DGRAM)
        with sender:
            sender.bind((self.host_address("source"), 49152 + flow_label))
            if self.ipv6:
                sender.setsockopt(socket.IPPROTO_IPV6, 33, 1)  # IPV6_FLOWINFO_SEND
            sender.sendto(b"data", (self.host_address("far"), ROCE_PORT, *([flow_label, 0] if self.ipv6 else [])))
        (spine,) = [index for index, namespace in enumerate(self.spines) if namespace.take_arrivals()]
        return spine

    def hops_by(self, spine: int) -> list[str]:
        up, down = (self.uplink_subnet(leaf, spine) for leaf in (0, 1))
        return [self.address(1, 1), self.address(up, 2), self.address(down, 1)]

    def close(self) -> None:
        for namespace in self.everything:
            namespace.close()
