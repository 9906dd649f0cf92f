"""`cmake --install` and the .deb, used from outside the checkout."""

import gzip
import json
import re
import tempfile
import unittest
from pathlib import Path

import jsonschema

from workplace import BUILD, SYSTEM_PATH, run, succeed

SHIPPED = [
    "bin/fabric-probe",
    "share/man/man1/fabric-probe.1.gz",
    "share/bash-completion/completions/fabric-probe",
    "share/doc/fabric-probe/commands.md",
    "share/fabric-probe/fabric-probe.conf",
    "share/fabric-probe/result.schema.json",
    "share/fabric-probe/slurm/node-check.sh",
    "share/fabric-probe/systemd/fabric-probe-local.timer",
    "share/fabric-probe/kubernetes/mpijob.yaml",
    "share/fabric-probe/mpi/mpi_module.c",
    "lib/fabric-probe/mpi-openmpi.so",
    "lib/fabric-probe/mpi-mpich.so",
]


class Package(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.installed = cls.folder / "a prefix"
        succeed("cmake", "--install", BUILD, "--prefix", cls.installed)
        succeed("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", cls.folder)
        (cls.deb,) = cls.folder.glob("fabric-probe_*.deb")
        succeed("dpkg-deb", "--extract", cls.deb, cls.folder / "deb")
        cls.unpacked = cls.folder / "deb/usr"

    def complete(self, *words):
        script = '. "$0"; COMP_WORDS=(fabric-probe "$@"); COMP_CWORD=$#; _fabric_probe; echo "${COMPREPLY[@]}"'
        return set(succeed("bash", "-uc", script, self.unpacked / SHIPPED[2], *words).split())

    def test_both_hold_everything_and_do_the_main_job(self):
        for prefix in (self.installed, self.unpacked):
            with self.subTest(prefix):
                self.assertEqual([name for name in SHIPPED if not (prefix / name).is_file()], [])
                data = prefix / "share/fabric-probe"
                self.assertEqual((data / "slurm/node-check.sh").stat().st_mode & 0o111, 0o111)
                outcome = run(
                    *("fabric-probe", "--per-link", "--simulate", data / "scenarios/retrying-cable.json"),
                    *("--config", data / "fabric-probe.conf", "--format", "json"),
                    env={"HOME": str(self.folder), "PATH": f"{prefix}/bin:{SYSTEM_PATH}"},
                    cwd=self.folder,
                )
                self.assertEqual(outcome.returncode, 2, outcome.stderr)
                result = json.loads(outcome.stdout)
                self.assertEqual(result["findings"][0]["code"], "lossy")
                jsonschema.validate(result, json.loads((data / "result.schema.json").read_text()))

    def test_it_depends_on_rdma_but_not_on_mpi_or_cuda(self):
        depends = succeed("dpkg-deb", "--field", self.deb, "Depends")
        for package in ("libibverbs1", "libhwloc"):
            self.assertIn(package, depends)
        self.assertNotRegex(depends, "cuda|nvidia|mpi|ucx")

    def test_both_find_their_mpi_modules(self):
        for prefix in (self.installed, self.unpacked):
            with self.subTest(prefix):
                version = succeed(prefix / "bin/fabric-probe", "--version")
                self.assertRegex(version, r"(?m)^MPI: +modules for Open MPI .* and MPICH")

    def test_man_page_and_completion_know_every_flag_of_every_command(self):
        program = self.unpacked / "bin/fabric-probe"
        page = gzip.decompress((self.unpacked / SHIPPED[1]).read_bytes()).decode()
        self.assertEqual(run("groff", "-man", "-ww", "-z", "-Tutf8", input=page).stderr, "")
        commands = self.complete("")
        self.assertLessEqual({"--per-link", "local", "report", "topology"}, commands)
        sections = page.replace("\\-", "-").replace("\\&", "").split(".SS fabric-probe ")[1:]
        self.assertEqual({section.split()[0] for section in sections}, commands)
        for section in sections:
            command = section.split()[0]
            with self.subTest(command):
                flags = {"--help", *re.findall(r"^  (--[\w-]+)", succeed(program, command, "--help"), re.MULTILINE)}
                self.assertEqual(self.complete(command, "--"), flags)
                self.assertEqual(set(re.findall(r"^\\fB(--[\w-]+)", section, re.MULTILINE)), flags)

    def test_completion_offers_a_flags_choices(self):
        self.assertEqual(self.complete("--per-link", "--profile", ""), {"prejob", "nightly", "soak"})
        self.assertEqual(self.complete("--per-link", "--memory", "=", "g"), {"gpu"})
        self.assertEqual(self.complete("topology", "--format", ""), {"table", "json"})
        self.assertEqual(self.complete("local", "--slurm", ""), {"exclude", "reason", "drain", "resume", "use", "avoid"})
        self.assertEqual(self.complete("--ver"), {"--version"})

    def test_version_lists_capabilities(self):
        version = succeed(self.unpacked / "bin/fabric-probe", "--version")
        self.assertRegex(version, r"(?m)^GPU memory: +(dma-buf|no:)")


if __name__ == "__main__":
    unittest.main()
