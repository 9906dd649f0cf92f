"""The tracer, as an ordinary user, through real Linux routers with their ICMP rate limits on."""

import json
import socket
import struct
import subprocess
import sys
import unittest

from network import ROCE_PORT, Namespace, Network

TRAFFIC_CLASS = 106


class RoutersCase(unittest.TestCase):
    ipv6 = False

    def setUp(self):
        self.network = Network(self.ipv6)
        self.addCleanup(self.network.close)
        self.source, self.far = self.network.hosts["source"], self.network.hosts["far"]
        self.start_tracer(self.network.host_address("source"))

    def gid(self, address):
        return address if self.ipv6 else f"::ffff:{address}"

    def start_tracer(self, address):
        with self.source.entered():
            command = [TRACER, self.gid(address), str(TRAFFIC_CLASS)]
            self.tracer = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.addCleanup(self.tracer.communicate)

    def trace(self, labels, peer="far", check_hashing=False, limit_s=10):
        address = self.gid(self.network.host_address(peer) if peer in self.network.hosts else peer)
        queries = [f"{address} {label} {int(check_hashing)}" for label in labels]
        print(limit_s, *queries, file=self.tracer.stdin, flush=True)
        traces = json.loads(self.tracer.stdout.readline())
        for host in self.network.hosts.values():
            self.assertNotIn(ROCE_PORT, [packet.destination_port for packet in host.take_arrivals()])
        return traces

    def hops(self, labels, **options):
        traces = self.trace(labels, **options)
        self.assertEqual({trace.get("outcome", "traced") for trace in traces}, {"traced"})
        return [[hop.get("address", "") for hop in trace.get("hops", [])] for trace in traces]

    def true_hops(self, labels):
        hops = [self.network.hops_by(self.network.spine_of_data(label)) for label in labels]
        self.far.take_arrivals()
        return hops


class Ipv4(RoutersCase):
    def test_follows_the_data(self):
        labels = [1, 2, 77, 9000, 16383]
        self.assertEqual(self.hops(labels), self.true_hops(labels))

    def test_packets_look_like_the_jobs_and_are_few(self):
        self.trace([5])
        self.network.leaves[0].take_arrivals()
        self.trace([7])
        packets = self.network.leaves[0].take_arrivals()
        self.assertEqual({packet.hop_limit for packet in packets}, {2, 3})
        for packet in packets:
            self.assertEqual((packet.source_port, packet.destination_port), (49159, ROCE_PORT))
            self.assertEqual((packet.traffic_class, packet.flow_label), (TRAFFIC_CLASS, 7 if self.ipv6 else 0))
            self.assertEqual(packet.payload[:4], bytes.fromhex("0740ffff"))

    def test_each_peer_has_its_own_path_length(self):
        self.assertEqual(len(self.hops([3])[0]), 3)
        self.assertEqual(self.hops([3], peer="near"), [[self.network.address(1, 1)]])
        self.assertEqual(self.hops([3], peer=self.network.address(1, 1)), [[]])

    def test_names_ports_where_routers_do(self):
        setting = "ipv6/icmp/errors_extension_mask" if self.ipv6 else "ipv4/icmp_errors_extension_mask"
        try:
            for router in self.network.leaves + self.network.spines:
                router.set(setting, 1)
        except OSError:
            self.skipTest("this kernel does not send RFC 5837 extensions")
        names = [hop.get("port_name") for hop in self.trace([9])[0]["hops"]]
        self.assertEqual(names, ["host1", "down0", f"up{self.network.spine_of_data(9)}"])

    def test_a_peer_with_an_unusual_hop_limit_gets_no_roce_packet(self):
        self.far.set("ipv6/conf/eth0/hop_limit" if self.ipv6 else "ipv4/ip_default_ttl", 61)  # looks like 6 routers
        self.assertEqual(self.hops([4, 5]), self.true_hops([4, 5]))

    def test_a_firewalled_peer_is_traced_all_the_same(self):
        self.far.filter("input", "drop")
        self.assertEqual(self.hops([4, 5]), self.true_hops([4, 5]))


class Ipv6(Ipv4):
    ipv6 = True

    def test_leases_the_flow_label_where_the_kernel_demands_it(self):
        with self.source.entered():
            holder = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
        self.addCleanup(holder.close)
        peer = socket.inet_pton(socket.AF_INET6, self.network.host_address("far"))
        get, exclusive, create, manager = 0, 1, 1, 32
        expected = self.true_hops([6])
        request = peer + struct.pack("!I", 0x5000) + struct.pack("BBHHHI", get, exclusive, create, 0, 0, 0)
        holder.setsockopt(socket.IPPROTO_IPV6, manager, request)
        self.assertEqual(self.hops([6]), expected)


class OddRouters(RoutersCase):
    def test_paces_itself_and_loses_no_hop_to_the_rate_limit(self):
        labels = list(range(100, 107))
        self.assertEqual(self.hops(labels), self.true_hops(labels))

    def test_leaves_out_hops_that_the_limit_has_no_time_for(self):
        labels = list(range(100, 108))
        self.assertEqual(sum(hops[2] != "" for hops in self.hops(labels, limit_s=0.6)), 5)
        expiring = [packet for packet in self.network.leaves[1].take_arrivals() if packet.hop_limit == 1]
        self.assertEqual(len(expiring), 6)

    def test_silent_spines_leave_a_gap(self):
        for spine in self.network.spines:
            spine.filter("output", "icmp type time-exceeded drop")
        self.assertEqual(self.hops([1, 2]), [[first, "", last] for first, _, last in self.true_hops([1, 2])])

    def test_silent_routers_get_no_roce_packet(self):
        for router in self.network.leaves + self.network.spines:
            router.filter("output", "icmp type time-exceeded drop")
        self.assertEqual(self.hops([1]), [["", "", ""]])
        self.assertNotIn(ROCE_PORT, [packet.destination_port for packet in self.network.leaves[0].take_arrivals()])

    def test_a_black_hole_silences_what_lies_beyond_it(self):
        first, spine, _ = self.hops([1])[0]
        self.network.spines[self.network.spine_of_data(1)].filter("forward", 'oifname "down1" drop')
        self.far.take_arrivals()
        self.assertEqual(self.hops([1]), [[first, spine, ""]])

    def test_routers_that_quote_no_payload_are_understood(self):
        for router in self.network.leaves + self.network.spines:  # Linux quotes what fits the route's MTU
            router.run("ip", "route", "change", *self.route_back(router), "mtu", "lock", "68")
        self.assertEqual(self.hops([1, 2]), self.true_hops([1, 2]))

    def route_back(self, router):
        source = self.network.host_address("source")
        if router in self.network.spines:
            return [source, "via", self.network.address(10 + self.network.spines.index(router), 1)]
        if router is self.network.leaves[0]:
            return ["10.0.1.0/24", "dev", "host1"]
        return ["10.0.0.0/8", "via", self.network.address(20, 2)]

    def steer(self, match):
        """Leaf 0 sends matching RoCE packets by spine 1, and all else by spine 0."""
        leaf = self.network.leaves[0]
        leaf.filter("prerouting", f"udp dport {ROCE_PORT} {match} meta mark set 1")
        leaf.commands = [
            "route replace 10.0.0.0/8 via 10.0.10.2",
            "route add 10.0.0.0/8 via 10.0.11.2 table 7",
            "rule add fwmark 1 table 7",
        ]
        leaf.configure()

    def outcome(self):
        return self.trace([1], check_hashing=True)[0].get("outcome", "traced")

    def test_a_stable_route_passes_the_check_in_three_more_packets(self):
        self.assertEqual(self.outcome(), "traced")
        sent = [packet for packet in self.network.leaves[0].take_arrivals() if packet.destination_port == ROCE_PORT]
        self.assertEqual(len({packet.payload[4:8] for packet in sent}), 4)
        self.assertEqual(len({packet.payload[:4] + packet.payload[8:56] for packet in sent}), 1)

    def test_hashing_on_the_queue_pair_is_seen(self):
        self.steer("@th,120,8 & 1 == 1")
        self.assertEqual(self.outcome(), "hashes-queue-pair")

    def test_spraying_is_seen(self):
        self.steer("numgen inc mod 2 == 1")
        self.assertEqual(self.outcome(), "varies")

    def test_a_taken_source_port_spoils_only_its_own_label(self):
        with self.source.entered():
            holder = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.addCleanup(holder.close)
        holder.bind((self.network.host_address("source"), 49153))
        taken, free = self.trace([1, 2])
        self.assertEqual(taken["reason"], "bind to UDP port 49153: Address already in use")
        self.assertEqual(len(free["hops"]), 3)

    def test_an_address_of_no_interface_sends_nothing(self):
        self.start_tracer("10.0.1.9")
        self.assertIn("no interface has the address 10.0.1.9", self.trace([1])[0]["reason"])
        self.assertEqual(self.network.leaves[0].take_arrivals(), [])


if __name__ == "__main__":
    TRACER = sys.argv.pop(1)
    try:
        Namespace().close()
    except OSError as error:
        print(f"skipped: a network namespace needs root ({error.strerror})")
        sys.exit(77)
    unittest.main()
