"""The few centimetres between GPU and adapter."""

import unittest

from case import LabCase, ok_except
from lab import NODES, SHAPED_GBPS
from probe import PROGRAM, Blame

CUDA_DOUBLE = PROGRAM.parents[1] / "lib/cuda-double/libcuda.so.1"
STAND_IN_GPUS = {"rxe0": "0000:04:00.0", "rxe1": "0000:08:00.0"}
PAIR = NODES[:2]


@unittest.skipUnless(CUDA_DOUBLE.exists(), "built without the CUDA Toolkit, so there is no CUDA double")
class GpuMemory(LabCase):
    """Real verbs on the memory of the CUDA double, which takes the lab's display devices for GPUs."""

    def probe_gpus(self, *variables):
        config = self.folder / "gpus.conf"
        config.write_text("[gpus]\n" + "".join(f"{gpu} = {device}\n" for device, gpu in STAND_IN_GPUS.items()))
        variables += (f"LD_LIBRARY_PATH={CUDA_DOUBLE.parent}", "CUDA_DOUBLE_GPUS=" + ",".join(STAND_IN_GPUS.values()))
        exports = [word for variable in variables for word in ("-x", variable)]
        return self.probe("--config", config, "--memory", "gpu", nodes=PAIR, mpirun_options=exports)

    def test_each_gpu_is_measured_through_its_own_link(self):
        probe = self.probe_gpus("CUDA_DOUBLE_PEERMEM=1")

        self.assert_healthy(probe, PAIR)
        for name, link in probe.report.links.items():
            (gpu,) = link["gpus"]
            self.assertEqual(gpu["pci"], STAND_IN_GPUS[name.split(":")[1]])
            for rate in (gpu["tx_gbps"], gpu["rx_gbps"]):
                self.assertAlmostEqual(rate / SHAPED_GBPS, 0.985, delta=0.05, msg=name)
            self.assertLess(0, gpu["latency_us"]["p50"], name)

    def test_memory_that_cannot_be_registered_is_not_replaced_by_host_memory(self):
        report = self.probe_gpus().report

        self.assertEqual([blame.code for blame in report.blames], ["gpudirect-unavailable"])
        for link in report.links.values():
            self.assertEqual([(gpu["tx_gbps"], gpu["rx_gbps"]) for gpu in link["gpus"]], [(None, None)])
            self.assertGreater(link["tx_gbps"], 0)


class Pcie(LabCase):
    def test_errors_under_load_are_reported_on_their_link(self):
        probe = self.start_and_await_flows()
        self.lab.fault("aer", "n1:rxe1:1", 20)
        probe.finish()

        blame = Blame("pcie-errors", "link", "suspect", ("n1:rxe1:1",))
        self.assert_outcome(probe, "suspect", [blame], ok_except("suspect", "n1:rxe1:1"))
