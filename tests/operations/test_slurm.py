"""The shipped Slurm examples under a real one-node Slurm, on loopback in a network namespace of its own."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from workplace import CONFIGS, PROGRAM, SYSTEM_PATH, run, succeed, write, write_sysfs

NODE = "localhost"
LOSSY = [{"kind": "loss", "link": f"n{host}:mlx5_0:1", "direction": "tx", "value": 0.001} for host in (1, 2)]
SLURM_CONF = """\
ClusterName=test
SlurmctldHost={node}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/controller
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/pgid
MpiDefault=none
MailProg=/bin/true
ReturnToService=2
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
Prolog={folder}/prolog
HealthCheckProgram={folder}/health
HealthCheckInterval=1
NodeName={node} NodeAddr=127.0.0.1 CPUs=1
PartitionName=all Nodes={node} Default=YES
"""


class Slurm(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        write(folder / ".config/fabric-probe/fabric-probe.conf", "")
        cls.environment = {
            "HOME": str(folder),
            "PATH": f"{PROGRAM.parent}:{SYSTEM_PATH}",
            "SLURM_CONF": str(write(folder / "slurm.conf", SLURM_CONF.format(folder=folder, node=NODE))),
            "OMPI_MCA_oob_tcp_if_include": "lo",
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        }
        cls.hook("prolog", None)
        cls.hook("health", None)
        folder.chmod(0o755)  # munged wants its socket within everyone's reach
        succeed("mungekey", "--create", "--keyfile", folder / "munge.key", env=cls.environment)
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        cls.start("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        cls.wait_for("munged", (folder / "munge.socket").exists)
        cls.start("slurmctld", "-D")
        cls.wait_for("slurmctld", lambda: "slurmctld.pid" in os.listdir(folder) and cls.node().get("State"))
        cls.start("slurmd", "-D")

    @classmethod
    def start(cls, *command):
        with (cls.folder / f"{command[0]}.log").open("w") as log:
            daemon = subprocess.Popen(command, env=cls.environment, stdout=log, stderr=log, cwd=cls.folder)
        cls.addClassCleanup(daemon.wait)
        cls.addClassCleanup(daemon.kill)

    @classmethod
    def wait_for(cls, what, condition):
        deadline = time.monotonic() + 90
        while not condition():
            if time.monotonic() > deadline:
                logs = "\n".join(log.read_text()[-2000:] for log in cls.folder.glob("*.log"))
                raise AssertionError(f"waited in vain for {what}\n{logs}")
            time.sleep(0.1)

    @classmethod
    def show(cls, *what):
        text = run("scontrol", "show", *what, env=cls.environment).stdout
        return dict(re.findall(r"(\w+)=(\S*)", text)) | dict(re.findall(r"(?m)^ +(Reason)=(.*?)(?: \[.*)?$", text))

    @classmethod
    def node(cls):
        return cls.show("node", NODE)

    @classmethod
    def hook(cls, name, options):
        """Points Slurm's Prolog or health check at the shipped wrapper, with these options; None turns it off."""
        defaults = write(
            cls.folder / f"{name}.defaults",
            "".join(f"export {key}='{value}'\n" for key, value in cls.environment.items())
            + f"FABRIC_PROBE_LOCAL_STATE={cls.folder}/state\nFABRIC_PROBE_LOCAL_TIMEOUT=60\n"
            + f"FABRIC_PROBE_LOCAL_OPTIONS='{options}'\n",
        )
        call = f"FABRIC_PROBE_DEFAULTS={defaults} exec {CONFIGS}/slurm/node-check.sh 2>{cls.folder}/{name}.log"
        write(cls.folder / name, f"#!/bin/sh\n{call if options else ''}\n", executable=True)

    def setUp(self):
        self.work = self.folder / f"{self._testMethodName}.done"
        self.hook("prolog", None)
        self.hook("health", None)
        if "DRAIN" in self.node()["State"]:
            succeed("scontrol", "update", f"NodeName={NODE}", "State=RESUME", env=self.environment)

    def job(self, *arguments, probe_options=""):
        """Its exit code and output."""
        environment = self.environment | {"FABRIC_PROBE_OPTIONS": probe_options}
        number = succeed("sbatch", "--parsable", "--no-requeue", *arguments, env=environment, cwd=self.folder).strip()
        self.wait_for("the job", lambda: self.show("job", number)["JobState"] not in ("PENDING", "RUNNING", "COMPLETING"))
        output = self.folder / f"slurm-{number}.out"
        return int(self.show("job", number)["ExitCode"].split(":")[0]), output.read_text() if output.exists() else ""

    def gated_job(self, probe_options):
        return self.job(CONFIGS / "slurm/gated-job.sbatch", "touch", self.work, probe_options=probe_options)

    def simulating(self, faults):
        scenario = write(self.folder / "scenario.json", json.dumps({"nodes": 8, "rails": 2, "faults": faults}))
        return f"--simulate {scenario}"

    def down_port(self):
        return f"--sysfs {write_sysfs(self.folder / 'down', '1: DOWN')} --expect-ports 2"

    def test_the_job_goes_on_when_node_and_fabric_are_healthy(self):
        self.hook("prolog", f"--sysfs {write_sysfs(self.folder / 'up')} --expect-ports 2")
        code, output = self.gated_job(self.simulating([]))
        self.assertEqual((code, self.work.exists()), (0, True), output)
        self.assertIn("HEALTHY", output)

    def test_a_fault_stops_the_job_before_its_work(self):
        code, output = self.gated_job(self.simulating(LOSSY))
        self.assertEqual((code, self.work.exists()), (2, False), output)
        hostlist = re.search(r"--exclude='(.*)'", output)[1]
        self.assertEqual(succeed("scontrol", "show", "hostnames", hostlist, env=self.environment).split(), ["n1", "n2"])

    def test_errors_of_our_own_stop_the_job_but_drain_nothing(self):
        self.hook("prolog", self.down_port() + " --config /nonexistent")
        code, output = self.gated_job("--nonsense")
        self.assertEqual((code, self.work.exists()), (3, False), output)
        self.assertIn("exited 64", (self.folder / "prolog.log").read_text())
        self.assertNotIn("DRAIN", self.node()["State"])

    def test_the_prolog_drains_for_a_confirmed_fault(self):
        self.hook("prolog", self.down_port())
        self.job("--wrap", f"touch {self.work}")
        self.assertFalse(self.work.exists())
        self.assertIn("DRAIN", self.node()["State"])
        self.assertEqual(self.node()["Reason"], "fabric-probe: down mlx5_1:1")

    def test_with_no_job_the_health_check_drains(self):
        self.hook("health", self.down_port())
        self.wait_for("a drain", lambda: "DRAIN" in self.node()["State"])
        self.assertEqual(self.node()["Reason"], "fabric-probe: down mlx5_1:1")

    def test_a_printed_drain_command_is_one_that_scontrol_takes(self):
        environment = self.environment | {"FABRIC_PROBE_HOST": NODE + ".example.com"}
        command = run(PROGRAM, "local", *self.down_port().split(), "--slurm", "drain", env=environment).stdout
        self.assertNotIn("DRAIN", self.node()["State"])
        succeed("sh", "-c", command, env=self.environment)
        self.assertEqual(self.node()["Reason"], "fabric-probe: down mlx5_1:1")

    def test_the_nightly_job_keeps_its_run_and_only_prints_drain_commands(self):
        code, output = self.job(CONFIGS / "slurm/nightly.sbatch", probe_options=self.simulating(LOSSY))
        self.assertEqual(code, 2, output)
        self.assertRegex(output, r"(?m)^# simulated.* scontrol update NodeName=n1 ")
        self.assertEqual(len(list(self.folder.glob("fabric-probe-nightly/*/result.json"))), 1)


def enter_own_namespaces():
    """With a process namespace too, nothing that Slurm starts can outlive the test."""
    unshare = ["unshare", "--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if run(*unshare, "true").returncode != 0:
        print("skipped: Slurm's daemons and their namespaces need root")
        sys.exit(77)
    # Slurm resolves no address on a machine that has only 127.0.0.1.
    script = f'ip link set lo up && ip address add 127.0.0.2/8 dev lo && hostname {NODE} && "$@"'
    environment = os.environ | {"PATH": SYSTEM_PATH, "FABRIC_PROBE_IN_NAMESPACE": "1"}
    os.execvpe("unshare", [*unshare, "sh", "-c", script, "sh", sys.executable, "-B", *sys.argv], environment)


if __name__ == "__main__":
    if "FABRIC_PROBE_IN_NAMESPACE" not in os.environ:
        enter_own_namespaces()
    unittest.main()
