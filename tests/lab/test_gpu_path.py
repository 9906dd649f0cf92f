"""The few centimetres between GPU and adapter."""

from case import LabCase, ok_except
from probe import Blame


class Pcie(LabCase):
    def test_errors_under_load_are_reported_on_their_link(self):
        probe = self.start()
        probe.await_flows()
        self.lab.fault("aer", "n1:rxe1:1", 20)
        probe.finish()

        blame = Blame("pcie-errors", "link", "suspect", ("n1:rxe1:1",))
        self.assert_outcome(probe, "suspect", [blame], ok_except("suspect", "n1:rxe1:1"))
