"""The shipped Slurm examples under a real Slurm, on loopback in a network namespace of its own."""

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
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/pgid
MpiDefault=none
MailProg=/bin/true
ReturnToService=2
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
Prolog={folder}/prolog
HealthCheckProgram={folder}/health
HealthCheckInterval=1
NodeName={nodes} NodeHostname={node} NodeAddr=127.0.0.1 Port={ports} CPUs=1
PartitionName=all Nodes={nodes} Default=YES
"""


class SlurmCase(unittest.TestCase):
    NODES = (NODE,)  # each with a slurmd of its own
    FIRST_PORT = 17000

    @classmethod
    def setUpClass(cls):
        cls.folder = folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        write(folder / ".config/fabric-probe/fabric-probe.conf", "")
        ports = f"[{cls.FIRST_PORT}-{cls.FIRST_PORT + len(cls.NODES) - 1}]"
        configuration = SLURM_CONF.format(folder=folder, node=NODE, nodes=",".join(cls.NODES), ports=ports)
        cls.environment = {
            "HOME": str(folder),
            "PATH": f"{PROGRAM.parent}:{SYSTEM_PATH}",
            "SLURM_CONF": str(write(folder / "slurm.conf", configuration)),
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
        for node in cls.NODES:
            cls.start("slurmd", "-D", "-N", node)

    @classmethod
    def start(cls, *command):
        with (cls.folder / f"{command[0]}.log").open("a") as log:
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
        return cls.show("node", cls.NODES[0])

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

    def outcome_of(self, number):
        """The job's exit code and output, once it has ended."""
        hurried = {"0"}

        def has_ended():
            job = self.show("job", number)
            if job["JobState"] == "PENDING" and job["Restarts"] not in hurried:
                # Slurm waits two minutes before a new try. A node refuses one in the second that the last ended.
                hurried.add(job["Restarts"])
                succeed("scontrol", "update", f"JobId={number}", "StartTime=now+3", env=self.environment)
            return job["JobState"] not in ("PENDING", "RUNNING", "COMPLETING")

        self.wait_for("the job", has_ended)
        output = self.folder / f"slurm-{number}.out"
        return int(self.show("job", number)["ExitCode"].split(":")[0]), output.read_text() if output.exists() else ""


class OneNode(SlurmCase):
    def setUp(self):
        self.work = self.folder / f"{self._testMethodName}.done"
        self.hook("prolog", None)
        self.hook("health", None)
        if "DRAIN" in self.node()["State"]:
            succeed("scontrol", "update", f"NodeName={NODE}", "State=RESUME", env=self.environment)

    def job(self, *arguments, probe_options=""):
        environment = self.environment | {"FABRIC_PROBE_OPTIONS": probe_options}
        return self.outcome_of(succeed("sbatch", "--parsable", "--no-requeue", *arguments, env=environment, cwd=self.folder).strip())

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


class FiveNodes(SlurmCase):
    """A stand-in for mpirun probes the simulated nodes that have the names of the job's."""

    NODES = tuple(f"n{number}" for number in range(5))
    FIRST_PORT = 17100

    def setUp(self):
        write(self.folder / "bin/mpirun", '#!/bin/sh\nshift 6\nexec "$@" --hosts "$SLURM_JOB_NODELIST"\n', executable=True)
        self.wait_for("the nodes", lambda: succeed("sinfo", "-ho", "%t %D", env=self.environment) == "idle 5\n")

    def submit(self, *command, faults=(), **settings):
        scenario = write(self.folder / "scenario.json", json.dumps({"nodes": 5, "rails": 2, "faults": faults}))
        environment = self.environment | {f"FABRIC_PROBE_{name}": str(value) for name, value in settings.items()} | {
            "PATH": f"{self.folder}/bin:{self.environment['PATH']}", "FABRIC_PROBE_OPTIONS": f"--simulate {scenario}"}
        return self.outcome_of(succeed(*command, env=environment, cwd=self.folder).split()[-1])

    def gated_job(self, *options, **settings):
        """Its exit code, the nodes that its work ran on, and its output."""
        work = ["srun", "sh", "-c", 'echo "worked on $SLURMD_NODENAME"']
        code, output = self.submit("sbatch", *options, CONFIGS / "slurm/gated-job.sbatch", *work, **settings)
        return code, sorted(re.findall(r"(?m)^worked on (\w+)", output)), output

    def test_a_job_with_a_spare_runs_on_the_good_nodes(self):
        for bad, good, options in [(1, ["n0", "n2", "n3"], []), (0, ["n1", "n2", "n3"], ["--ntasks-per-node=1"])]:
            faults = [{**LOSSY[0], "link": f"n{bad}:mlx5_0:1"}]
            code, nodes, output = self.gated_job("--nodes=4", *options, faults=faults, NEED=3)
            self.assertEqual((code, nodes), (0, good), output)

    def test_a_job_with_no_spare_is_requeued_without_the_bad_node(self):
        code, nodes, output = self.gated_job("--nodes=3", "--exclude=n0", faults=LOSSY[:1])
        self.assertEqual((code, nodes), (0, ["n2", "n3", "n4"]), output)

    def test_requeues_are_bounded(self):
        faults = [LOSSY[0], {"kind": "down", "link": "n3:mlx5_1:1"}]
        code, nodes, output = self.gated_job("--nodes=3", faults=faults, REQUEUES=1)
        self.assertEqual((code, nodes, output.count("back to the queue")), (2, [], 1), output)
        self.assertIn("--exclude='n3'", output)

    def test_the_nightly_job_takes_the_idle_nodes_that_have_waited_longest(self):
        succeed("scontrol", "update", "NodeName=n0", "State=DRAIN", "Reason=test", env=self.environment)
        self.addCleanup(succeed, "scontrol", "update", "NodeName=n0", "State=RESUME", env=self.environment)
        down = [{"kind": "down", "link": "n1:mlx5_0:1"}]
        for tested, spared in [("n1", "n3"), ("n3", "n1")]:
            code, output = self.submit(CONFIGS / "slurm/submit-nightly.sh", "2", "--partition", "all", faults=down)
            self.assertEqual((code, f"{tested}:mlx5_1:1" in output, f"{spared}:mlx5_1" in output), (2, True, False), output)
            self.assertIn("scontrol update NodeName=n1 State=DRAIN", output)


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
