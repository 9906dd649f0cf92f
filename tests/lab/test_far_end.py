"""A real lldpd neighbour names the switch port."""

from case import LabCase, all_ok


class FarEnd(LabCase):
    def test_lldp_names_the_ports_of_the_node_that_listens(self):
        nodes = ("n0", "n1")
        self.lab.run("lldp", "n1")
        probe = self.probe(nodes=nodes)

        self.assert_outcome(probe, "healthy", [], all_ok(nodes))
        self.assertEqual(
            {name: link["switch_port"] for name, link in probe.report.links.items()},
            {"n0:rxe0:1": None, "n0:rxe1:1": None, "n1:rxe0:1": "leaf0:Ethernet1/2", "n1:rxe1:1": "leaf1:Ethernet1/2"},
        )
        self.assertRegex(probe.stdout, r"n1:rxe1:1 +leaf1:Ethernet1/2 ")
        self.assertNotIn("lldp", probe.stdout, "a software device is not expected to have a switch")
