#!/usr/bin/python3 -B
"""One installed build in a lab of its own, under Open MPI 4.1 and 5, MPICH and srun. Needs root.

Usage: mpi_libraries.py [unittest arguments, such as OpenMpi5 or -k sigterm]

It installs the build that holds FABRIC_PROBE_BIN, by default build/. conda-forge's MPIs need micromamba, and are kept
in build-platforms/.
"""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

os.environ.setdefault("FABRIC_PROBE_LAB", "fabric-probe-mpi")
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "lab"))

from lab import COMMAND_LIMIT_S, NODES, TOOL, Lab, Shape, healthy_lab, wait_until
from probe import PROGRAM, ROOT, Report, link_fault

CACHE = ROOT / "build-platforms/mpi_libraries"
HOSTS = ",".join(NODES)
LINK = "n1:rxe0:1"
SLURM_CONF = """\
ClusterName=lab
SlurmctldHost=n0
SlurmUser=root
AuthType=auth/none
CredType=cred/none
StateSaveLocation=/run/tmp/controller
SlurmdSpoolDir=/run/tmp/spool
SlurmctldPidFile=/run/tmp/slurmctld.pid
SlurmdPidFile=/run/tmp/slurmd.pid
TmpFS=/run/tmp
ProctrackType=proctrack/pgid
MailProg=/bin/true
MessageTimeout=60
SlurmdParameters=config_overrides
NodeName=gpu[0-3] NodeHostname=n[0-3] CPUs=1
PartitionName=all Nodes=ALL Default=YES
"""

lab = Lab()
prefix = Path()


def setUpModule():
    global lab, prefix
    stack = contextlib.ExitStack()
    unittest.addModuleCleanup(stack.close)
    prefix = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fabric-probe-installed-")))
    subprocess.run(["cmake", "--install", PROGRAM.parents[1], "--prefix", prefix], check=True, stdout=subprocess.DEVNULL)
    lab = stack.enter_context(healthy_lab(Shape(nodes=len(NODES), rails=1)))


def from_conda_forge(name, package):
    folder = CACHE / name
    if not (folder / "bin/mpiexec").exists():
        if not shutil.which("micromamba"):
            raise unittest.SkipTest(f"{package} needs micromamba")
        command = ["micromamba", "create", "--yes", "--quiet", "--override-channels", "-c", "conda-forge"]
        subprocess.run([*command, "--prefix", folder, package], check=True)
    return folder


def on_every_node(script):
    for node in NODES:
        lab.shell(node, script)


def use_open_mpi_defaults(test_class):
    """The lab's own settings name only the components of Open MPI 4's mpirun."""
    on_every_node("mv ~/.openmpi ~/openmpi-4")
    test_class.addClassCleanup(on_every_node, "mv ~/openmpi-4 ~/.openmpi")


class Job:
    """A launcher on n0, and one rank a node. Each writes down its process id, for a test to signal."""

    def __init__(self, launcher, *options):
        self.folder = Path(tempfile.mkdtemp(dir=lab.shared))
        self.run = self.folder / "run"
        rank = ["sh", "-c", 'echo $$ >/run/tmp/rank.pid; exec "$@"', "sh", prefix / "bin/fabric-probe"]
        words = [*launcher, *rank, "--per-link", "--out", self.run, *options]
        script = f"export XDG_STATE_HOME={self.folder}; echo $$ >/run/tmp/launcher.pid; exec {shlex.join(map(str, words))}"
        with (self.folder / "output").open("w") as output:
            self.process = subprocess.Popen(
                [TOOL, "exec", "n0", "sh", "-c", script],
                env=lab.environment,
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    @property
    def output(self):
        return (self.folder / "output").read_text()

    def await_flows(self):
        journal = self.run / "record.jsonl"

        def has_flows():
            return journal.exists() and b'"kind":"flow"' in journal.read_bytes()

        wait_until(lambda: has_flows() or self.process.poll() is not None, COMMAND_LIMIT_S)
        assert self.process.poll() is None, self.output

    def finish(self):
        return self.process.wait(COMMAND_LIMIT_S)

    def report(self):
        assert (self.run / "result.json").exists(), self.output
        return Report(json.loads((self.run / "result.json").read_text()))

    def judge_journal(self):
        command = [prefix / "bin/fabric-probe", "report", self.run, "--format", "json"]
        return Report(json.loads(subprocess.run(command, capture_output=True, text=True, check=False).stdout))


class UnderLauncher:
    """What every launcher must do. docs/mpi.md has the same table."""

    launcher = ()
    library = ""
    host = "n{}"
    reports_killed_rank = True
    names_killed_rank = True
    reports_sigterm = True

    def setUp(self):
        self.addCleanup(lab.heal)

    def assert_partial(self, report):
        self.assertEqual(report.data["verdict"], "incomplete")
        self.assertLessEqual(set(report.statuses.values()), {"ok", "untested"})
        self.assertTrue(any(link["tx_gbps"] for link in report.links.values()))

    def assert_exits_with_fault(self, job):
        self.assertEqual(job.finish(), 2, job.output)

    def disturbed(self, node, command):
        job = Job(self.launcher, "--duration", 1.5)
        job.await_flows()
        lab.shell(node, command)
        code = job.finish()
        self.assertEqual(lab.leftovers(NODES), [])
        self.assert_partial(job.judge_journal())
        left = [finding["summary"] for finding in job.report().findings] if (job.run / "result.json").exists() else None
        print(f"exit {code}, findings {left}, table {'INCOMPLETE' in job.output}", end=" ", flush=True)
        return job

    def test_names_a_lossy_link_and_keeps_off_the_rails(self):
        lab.fault("loss", LINK, "tx", 0.01)
        lab.watch("control", [f"{node}r0-tx" for node in NODES], "meta l4proto tcp")
        job = Job(self.launcher)
        job.await_flows()
        loaded = lab.shell("n3", "cat /proc/$(cat /run/tmp/rank.pid)/maps")

        self.assert_exits_with_fault(job)
        self.assertEqual(job.report().blames, [link_fault("lossy", f"{self.host.format(1)}:rxe0:1", "tx")], job.output)
        self.assertRegex(loaded, self.library)
        self.assertEqual(lab.take_packet_counts()["control"], 0)

    def test_killed_rank(self):
        job = self.disturbed("n2", "kill -KILL $(cat /run/tmp/rank.pid)")
        if self.reports_killed_rank:
            self.assert_partial(job.report())
        if self.names_killed_rank:
            self.assertEqual([finding["hosts"] for finding in job.report().findings], [[self.host.format(2)]])

    def test_sigterm(self):
        job = self.disturbed("n0", "kill -TERM $(cat /run/tmp/launcher.pid)")
        report = job.report() if self.reports_sigterm else job.judge_journal()
        self.assert_partial(report)
        self.assertEqual(report.blames, [])


class OpenMpi4(UnderLauncher, unittest.TestCase):
    launcher = ("mpirun.openmpi", "--timeout", 200, "--host", HOSTS)
    library = r"/usr/lib/.*/libmpi\.so\.40"


class OpenMpi5(UnderLauncher, unittest.TestCase):
    library = r"/openmpi5/lib/libmpi\.so\.40"
    reports_killed_rank = names_killed_rank = reports_sigterm = False

    @classmethod
    def setUpClass(cls):
        folder = from_conda_forge("openmpi5", "openmpi=5")
        cls.launcher = [folder / "bin/mpirun", "--timeout", 200, "--host", HOSTS, "--bind-to", "none"]
        cls.launcher += ["--prtemca", "plm_ssh_agent", "dbclient -i /run/lab/key"]
        cls.launcher += ["--prtemca", "plm_ssh_no_tree_spawn", 1, "--prtemca", "prte_if_include", "mgmt"]
        use_open_mpi_defaults(cls)

    def assert_exits_with_fault(self, job):
        """Its mpirun can crash once it has printed the ranks' exit code."""
        self.assertIn(job.finish(), (2, 128 + signal.SIGSEGV), job.output)
        self.assertRegex(job.output, r"Exit code: +2\n")


def hydra(program):
    remote_shell = lab.shared / "rsh"
    remote_shell.write_text('#!/bin/sh\nexec dbclient -i /run/lab/key "$@"\n')
    remote_shell.chmod(0o755)
    options = ["-launcher", "rsh", "-launcher-exec", remote_shell, "-iface", "mgmt", "-hosts", HOSTS, "-ppn", 1]
    return ["env", "MPIEXEC_TIMEOUT=200", program, *options]


class DebianMpich(UnderLauncher, unittest.TestCase):
    library = r"/usr/lib/.*/libmpich\.so\.12"
    reports_killed_rank = names_killed_rank = False

    @classmethod
    def setUpClass(cls):
        cls.launcher = hydra("mpiexec.mpich")


class CondaForgeMpich(DebianMpich):
    library = r"/mpich/lib/libmpi\.so\.12"

    @classmethod
    def setUpClass(cls):
        cls.launcher = hydra(from_conda_forge("mpich", "mpich=4") / "bin/mpiexec")


class UnderSrun(UnderLauncher):
    """Slurm's names for the nodes are not their host names."""

    host = "gpu{}"
    plugin = ""
    reports_sigterm = False  # srun passes it on as SIGKILL

    @classmethod
    def setUpClass(cls):
        use_open_mpi_defaults(cls)
        configuration = lab.shared / "slurm.conf"
        configuration.write_text(SLURM_CONF)
        (lab.shared / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # the guests have none for slurmd to detect
        cls.slurm = ["env", f"SLURM_CONF={configuration}"]
        cls.launcher = [*cls.slurm, "srun", f"--mpi={cls.plugin}", "--nodes=4", "--time=4", "--kill-on-bad-exit"]
        if not (lab.shared / "slurm-started").exists():
            lab.shell("n0", f"{shlex.join(cls.slurm)} slurmctld >/dev/null 2>&1")
            on_every_node(f"mkdir -p /run/tmp/spool && {shlex.join(cls.slurm)} slurmd >/dev/null 2>&1")
            (lab.shared / "slurm-started").touch()

    def test_scancel(self):
        job = self.disturbed("n0", shlex.join([*self.slurm, "scancel", "--partition=all"]))
        self.assert_partial(job.report())


class SrunPmix(UnderSrun, unittest.TestCase):
    plugin = "pmix"
    library = OpenMpi4.library


class SrunPmi2(UnderSrun, unittest.TestCase):
    plugin = "pmi2"
    library = DebianMpich.library

    def test_srun_without_pmi_gives_no_verdict(self):
        job = Job([*self.slurm, "srun", "--mpi=none", "--nodes=4", "--time=4"])
        self.assertNotEqual(job.finish(), 0)
        self.assertRegex(job.output, "PMI|--mpi=pmi")
        self.assertFalse((job.run / "result.json").exists())


if __name__ == "__main__":
    if os.geteuid() != 0:
        os.execvp("sudo", ["sudo", "--preserve-env", "env", f"PATH={os.environ['PATH']}", *sys.argv])
    unittest.main(verbosity=2)
