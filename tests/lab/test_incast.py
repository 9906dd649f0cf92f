"""Several real senders share one receiver's port, and a fabric without PFC is not accused for it."""

from case import LabCase
from lab import NODES, SHAPED_GBPS, links_of


class Incast(LabCase):
    def test_senders_share_the_receivers_rate(self) -> None:
        nodes = NODES[:3]
        probe = self.probe("--profile", "nightly", "--duration", 0.5, "--deadline", 200, "--hca", "rxe0", nodes=nodes)

        self.assertEqual([finding for finding in probe.report.findings if "incast" in str(finding)], [], probe.stdout)
        self.assertIn("the fabric under incast", probe.stdout)
        for name in links_of(nodes):
            if ":rxe0:" in name:
                # The senders' timed windows overlap only in part, which can add up to one sender's share.
                share = probe.report.links[name]["incast_rx_gbps"] / SHAPED_GBPS
                self.assertTrue(0.5 < share < 1.7, f"{name}: {share}")
        self.assert_valid(probe.report)
        self.assert_nothing_left(nodes)
