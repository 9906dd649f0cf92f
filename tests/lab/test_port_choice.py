"""The probe uses the ports that a job could use, and matches them however they are addressed."""

from case import LabCase
from lab import NODES

UVERBS_NODE = '"/dev/infiniband/$(basename "$(dirname "$(grep -lx rxe0 /sys/class/infiniband_verbs/*/ibdev)")")"'


class PortChoice(LabCase):
    def test_an_adapter_without_its_uverbs_node_is_excluded(self):
        for node in NODES:
            self.lab.shell(node, f"mv {UVERBS_NODE} /dev/hidden-uverbs")
            self.addCleanup(self.lab.shell, node, f"mv /dev/hidden-uverbs {UVERBS_NODE}")
        probe = self.probe()

        self.assert_outcome(probe, "healthy", [], {f"{node}:rxe1:1": "ok" for node in NODES})
        gaps = {gap["what"]: gap["why"] for gap in probe.report.data["not_covered"]}
        self.assertIn("uverbs node", gaps["excluded port rxe0:1 on all 4 nodes"])

    def test_rails_with_a_subnet_for_each_port_are_matched(self):
        for number, node in enumerate(NODES):
            for rail in range(self.shape.rails):
                network, device = f"10.77.{rail + 1}", f"dev rail{rail}"
                address = f"{network}.{number + 1}"
                self.addCleanup(
                    self.lab.shell,
                    node,
                    f"ip route flush {device}; ip -4 address flush {device}; ip address add {address}/24 {device}",
                )
                self.lab.shell(
                    node,
                    f"ip address del {address}/24 {device} && ip address add {address}/32 {device}"
                    f" && ip route add {network}.0/24 {device}",
                )
        probe = self.probe()

        self.assert_healthy(probe)
        for name, link in probe.report.links.items():
            self.assertEqual(f"rxe{link['rail']}", name.split(":")[1])
