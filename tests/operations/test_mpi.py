"""One program under Debian's Open MPI and MPICH, on loopback, and what it says where launcher and library differ."""

import json
import shutil
import unittest

from workplace import BUILD, PROGRAM, ROOT, ScratchCase, run, succeed, write

LOSSY = {"kind": "loss", "link": "n1:mlx5_0:1", "direction": "tx", "value": 0.001}
OPEN_MPI = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--host", "localhost"]
OPEN_MPI += ["--mca", "oob_tcp_if_include", "lo", "--mca", "btl_tcp_if_include", "lo", "-np"]
MPICH = ["mpiexec.mpich", "-hosts", "127.0.0.1", "-iface", "lo", "-np"]


class UnderEachMpi(ScratchCase):
    def setUp(self):
        super().setUp()
        self.environment |= {"UCX_NET_DEVICES": "lo", "MPIEXEC_TIMEOUT": "200"}
        self.scenario = write(self.folder / "scenario.json", json.dumps({"nodes": 4, "rails": 1, "faults": [LOSSY]}))

    def probe(self, launcher, program=PROGRAM, **variables):
        options = ["--per-link", "--simulate", self.scenario, "--format", "json", "--out", "run"]
        return run(*launcher, 4, program, *options, env=self.environment | variables, cwd=self.folder)

    def site_module(self, compiler):
        module = self.folder / "site.so"
        succeed(compiler, "-shared", "-fPIC", ROOT / "runner/mpi/module/mpi_module.c", "-o", module)
        return str(module)

    def assert_names_the_link(self, outcome):
        self.assertEqual(outcome.returncode, 2, outcome.stderr)
        self.assertEqual(json.loads(outcome.stdout)["findings"][0]["links"], [LOSSY["link"]])

    def assert_refused(self, outcome, message):
        self.assertNotIn(outcome.returncode, (0, 1, 2), outcome.stderr)
        self.assertRegex(outcome.stderr, message)
        self.assertNotIn("verdict", outcome.stdout)
        self.assertFalse((self.folder / "run/result.json").exists())

    def test_the_program_links_no_mpi(self):
        self.assertNotRegex(succeed("ldd", PROGRAM), "libmpi|libucp|libpmix")

    def test_each_launcher_gets_its_own_library(self):
        for launcher, name in ((OPEN_MPI, "Open MPI v"), (MPICH, "MPICH ")):
            version = succeed(*launcher, 1, PROGRAM, "--version", env=self.environment)
            self.assertRegex(version, rf"(?m)^MPI: +{name}\d.*, from /")

    def test_mpich_names_the_link(self):
        self.assert_names_the_link(self.probe(MPICH))

    def test_a_sites_own_module_names_the_link(self):
        self.assert_names_the_link(self.probe(MPICH, FABRIC_PROBE_MPI_MODULE=self.site_module("mpicc.mpich")))

    def test_a_library_that_needs_others_from_its_own_folder_names_the_link(self):
        folder = self.folder / "site-mpi"
        source = write(folder / "empty.c", "int unused;\n")
        link = ["mpicc.mpich", "-shared", "-fPIC", "-Wl,--no-as-needed", source, "-o"]
        succeed(*link, folder / "libbundled.so")
        succeed(*link, folder / "libmpi.so.12", f"-L{folder}", "-lbundled")
        library = str(folder / "libmpi.so.12")
        self.assert_names_the_link(self.probe(MPICH, FABRIC_PROBE_MPI_LIBRARY=library))

        shutil.rmtree(self.folder / "run")
        (folder / "libbundled.so").unlink()
        self.assert_refused(self.probe(MPICH, FABRIC_PROBE_MPI_LIBRARY=library), r"cannot be loaded: libbundled\.so")

    def test_ranks_that_each_start_alone_give_no_verdict(self):
        outcome = self.probe(OPEN_MPI, FABRIC_PROBE_MPI_MODULE=self.site_module("mpicc.mpich"))
        self.assert_refused(outcome, r"4 tasks were started, but MPICH .* sees each alone")

    def test_a_library_of_the_other_abi_is_refused(self):
        outcome = self.probe(MPICH, FABRIC_PROBE_MPI_LIBRARY="libmpi.so.40")
        self.assert_refused(outcome, "needs a library of MPICH, which FABRIC_PROBE_MPI_LIBRARY=libmpi.so.40 is not")

    def test_a_file_that_is_no_library_is_named(self):
        outcome = self.probe(MPICH, FABRIC_PROBE_MPI_LIBRARY=str(self.scenario))
        self.assert_refused(outcome, r"scenario\.json cannot be loaded")

    def test_a_missing_module_is_named(self):
        program = self.folder / "prefix/bin/fabric-probe"
        program.parent.mkdir(parents=True)
        shutil.copy(PROGRAM, program)
        shutil.copytree(BUILD / "lib", self.folder / "prefix/lib", ignore=shutil.ignore_patterns("mpi-mpich.so"))
        self.assert_refused(self.probe(MPICH, program), r"prefix/lib/fabric-probe/mpi-mpich\.so, is not installed")


if __name__ == "__main__":
    unittest.main()
