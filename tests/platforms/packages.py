#!/usr/bin/python3 -B
"""The .deb in a root folder that has only its dependencies, and the RPM unpacked. Needs root.

It packs the build that holds FABRIC_PROBE_BIN, by default build/.
"""

import json
import os
import re
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "operations"))

from test_mpi import MPICH, OPEN_MPI
from workplace import BUILD, SYSTEM_PATH, run, succeed, write, write_sysfs

SCENARIO = {"nodes": 4, "rails": 1, "faults": [{"kind": "down", "link": "n1:mlx5_0:1"}]}
FAILED_JOB = "n1:100:200 [0] NCCL WARN Cuda failure 'uncorrectable ECC error encountered'\n"


def installed_closure(depends):
    """The packages of this machine that a Depends field leads to."""
    listing = succeed("dpkg-query", "--show", "--showformat", "${db:Status-Status}\t${Package}\t${Pre-Depends},${Depends}\n")
    rows = [line.split("\t") for line in listing.splitlines()]
    needs = {name: field for status, name, field in rows if status == "installed"}
    found, fields = set(), [depends]
    while fields:
        for choices in fields.pop().split(","):
            names = [name for name in re.findall(r"(?:^|\|) *([a-z0-9][\w.+-]*)", choices) if name in needs]
            if names and names[0] not in found:
                found.add(names[0])
                fields.append(needs[names[0]])
    return sorted(found)


def make_root(root, packages):
    """A root folder with a shell, the libraries of these packages, and a dpkg database that knows only them."""
    for folder in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / folder).mkdir(parents=True)
        (root / folder).symlink_to(f"usr/{folder}")
    for essential in ("usr/bin/sh", "usr/sbin/ldconfig"):  # for the package's own scripts
        shutil.copy(Path("/") / essential, root / essential)
    (root / "etc").mkdir()
    for file in map(Path, succeed("dpkg-query", "--listfiles", *packages).splitlines()):
        if file.is_absolute() and ".so" in file.name and file.is_file() and "gconv" not in file.parts:
            copy = root / file.relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy, follow_symlinks=False)
    database = root / "var/lib/dpkg"
    write(database / "status", succeed("dpkg-query", "--status", *packages))
    (database / "updates").mkdir()
    (database / "info").mkdir()


class Packages(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment = {"HOME": str(self.folder), "PATH": SYSTEM_PATH, "UCX_NET_DEVICES": "lo"}

    def pack(self, generator):
        succeed("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", self.folder)
        (package,) = self.folder.glob(f"fabric-probe*.{generator.lower()}")
        return package

    def test_deb_installs_and_works_with_no_mpi(self):
        deb = self.pack("DEB")
        packages = installed_closure(succeed("dpkg-deb", "--field", deb, "Depends"))
        self.assertNotRegex(" ".join(packages), r"mpi|ucx|pmix")
        root = self.folder / "root"
        make_root(root, packages)
        succeed("dpkg", f"--root={root}", f"--log={self.folder}/dpkg.log", "--install", deb, env=self.environment)
        write_sysfs(root / "captured", second_port="1: DOWN")
        write(root / "scenario.json", json.dumps(SCENARIO))
        write(root / "job.log", FAILED_JOB)

        def inside(*arguments, **variables):
            return run("chroot", root, "/usr/bin/fabric-probe", *arguments, env=self.environment | variables)

        def codes(*arguments):
            outcome = inside(*arguments, "--format", "json")
            self.assertIn(outcome.returncode, (1, 2), outcome.stderr)
            return [finding["code"] for finding in json.loads(outcome.stdout)["findings"]]

        self.assertIn("down", codes("local", "--sysfs", "/captured", "--expect-ports", 2))
        self.assertIn("down", codes("--per-link", "--simulate", "/scenario.json", "--out", "/run"))
        self.assertIn("down", codes("report", "/run"))
        self.assertIn("gpu-error", codes("triage", "/job.log"))
        launched = inside("--per-link", "--sysfs", "/captured", OMPI_COMM_WORLD_RANK="0", OMPI_COMM_WORLD_SIZE="2")
        self.assertEqual(launched.returncode, 3)
        self.assertRegex(launched.stderr, r"no MPI on .*LD_LIBRARY_PATH.*libmpi\.so\.40")

    @unittest.skipUnless(shutil.which("rpmbuild"), "needs Debian's package rpm")
    def test_rpm_needs_no_mpi_and_its_contents_run(self):
        rpm = self.pack("RPM")
        requires = succeed("rpm", "--query", "--package", "--requires", rpm)
        self.assertIn("libibverbs.so.1", requires)
        self.assertNotRegex(requires, r"(?i)mpi|ucx|cuda|rdma-core")
        self.assertRegex(succeed("rpm", "--query", "--package", "--provides", rpm), r"\A(fabric-probe.*\n)+\Z")
        for relation in ("--conflicts", "--obsoletes"):
            self.assertEqual(succeed("rpm", "--query", "--package", relation, rpm), "")
        succeed("bash", "-o", "pipefail", "-c", 'rpm2cpio "$0" | cpio --extract --make-directories', rpm, cwd=self.folder)
        scenario = write(self.folder / "scenario.json", json.dumps(SCENARIO))
        for launcher in ([], [*OPEN_MPI, 4], [*MPICH, 4]):
            with self.subTest(launcher):
                options = ["--per-link", "--simulate", scenario, "--format", "json"]
                outcome = run(*launcher, self.folder / "usr/bin/fabric-probe", *options, env=self.environment)
                self.assertEqual(outcome.returncode, 2, outcome.stderr)
                self.assertEqual(json.loads(outcome.stdout)["findings"][0]["links"], ["n1:mlx5_0:1"])


if __name__ == "__main__":
    if os.geteuid() != 0:
        os.execvp("sudo", ["sudo", "--preserve-env", *sys.argv])
    unittest.main(verbosity=2)
