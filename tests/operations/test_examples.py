"""The examples that need no daemon: the node check's own errors, the systemd units and the Kubernetes manifests."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import unittest

import yaml

from workplace import CONFIGS, PROGRAM, ScratchCase, run, succeed, write, write_sysfs


class NodeCheck(ScratchCase):
    def check(self, defaults="", state="IDLE", second_port="1: DOWN"):
        """The wrapper's exit status, and what it asked scontrol to change."""
        updates = write(self.folder / "updates", "")
        self.stand_in("scontrol", f'[ "$1" = update ] && echo "$*" >>{updates} || echo "NodeName=n1 State={state} X=1"')
        self.stand_in("logger", "true")
        tree = write_sysfs(self.folder / "sys", second_port)
        file = write(
            self.folder / "defaults",
            f"FABRIC_PROBE_LOCAL_STATE={self.folder}/state\n"
            f"FABRIC_PROBE_LOCAL_OPTIONS='--sysfs {tree} --expect-ports 2'\n"
            f"FABRIC_PROBE_LOCAL_TIMEOUT=60\n{defaults}\n",
        )
        environment = self.environment | {"FABRIC_PROBE_DEFAULTS": str(file), "SLURMD_NODENAME": "n1"}
        return run(CONFIGS / "slurm/node-check.sh", env=environment).returncode, updates.read_text()

    def test_a_down_port_drains(self):
        self.assertEqual(self.check(), (1, "update NodeName=n1 State=DRAIN Reason=fabric-probe: down mlx5_1:1\n"))

    def test_an_earlier_drain_keeps_its_reason(self):
        self.assertEqual(self.check(state="IDLE+DRAIN"), (1, ""))

    def test_a_healthy_node_is_left_alone(self):
        self.assertEqual(self.check(second_port="4: ACTIVE"), (0, ""))

    def test_mistakes_in_the_defaults_file_do_not_drain(self):
        for mistake in ["exit 1", "exit 2", "PATH=/nowhere", "FABRIC_PROBE_LOCAL_OPTIONS=--nonsense"]:
            with self.subTest(mistake):
                self.assertEqual(self.check(mistake), (0, ""))

    def test_a_broken_program_does_not_drain(self):
        for script in ["exit 1", "exit 2", "exit 3", "exit 42", "echo usage; exit 2", "kill -KILL $$"]:
            with self.subTest(script):
                self.stand_in("fabric-probe", script)
                self.assertEqual(self.check(), (0, ""))

    def test_a_hung_program_does_not_drain(self):
        self.stand_in("fabric-probe", "echo 'fabric-probe: down mlx5_1:1'; sleep 600; exit 2")
        self.assertEqual(self.check("FABRIC_PROBE_LOCAL_TIMEOUT=0.1"), (0, ""))


class Manifests(ScratchCase):
    def test_systemd_accepts_the_units(self):
        if shutil.which("systemd-analyze") is None:
            self.skipTest("systemd is not installed")
        for unit in (CONFIGS / "systemd").iterdir():
            write(self.folder / unit.name, unit.read_text().replace("ExecStart=fabric-probe", f"ExecStart={PROGRAM}"))
        outcome = run("systemd-analyze", "verify", "--man=no", *self.folder.glob("fabric-probe-*"))
        self.assertEqual(outcome.returncode, 0, outcome.stderr)
        self.assertNotIn("fabric-probe", outcome.stderr)

    def test_the_local_service_writes_metrics(self):
        unit = (CONFIGS / "systemd/fabric-probe-local.service").read_text()
        command = re.search(r"^ExecStart=(.*)", unit, re.MULTILINE)[1]
        command = command.replace("${METRICS}", "local.prom").replace("/var/lib/", "")
        succeed(*shlex.split(command), "--sysfs", write_sysfs(self.folder / "sys"), env=self.environment, cwd=self.folder)
        self.assertIn("mlx5_1", (self.folder / "local.prom").read_text())

    def test_the_mpijob_runs_a_valid_command_once(self):
        spec = yaml.safe_load((CONFIGS / "kubernetes/mpijob.yaml").read_text())["spec"]
        launcher = spec["mpiReplicaSpecs"]["Launcher"]["template"]["spec"]["containers"][0]
        time_out = int(launcher["command"][launcher["command"].index("--timeout") + 1])
        self.assertEqual(spec["runPolicy"]["backoffLimit"], 0)
        self.assertLess(time_out, spec["runPolicy"]["activeDeadlineSeconds"])
        scenario = write(self.folder / "scenario.json", '{"nodes": 4, "rails": 1}')
        succeed(*launcher["args"], "--simulate", scenario, "--dry-run", env=self.environment)

    def test_the_cronjob_may_create_that_job(self):
        documents = {item["kind"]: item for item in yaml.safe_load_all((CONFIGS / "kubernetes/cronjob.yaml").read_text())}
        pod = documents["CronJob"]["spec"]["jobTemplate"]["spec"]["template"]["spec"]
        self.assertEqual(pod["serviceAccountName"], documents["RoleBinding"]["subjects"][0]["name"])
        self.assertEqual(documents["RoleBinding"]["roleRef"]["name"], documents["Role"]["metadata"]["name"])

    def test_the_daemonset_logs_a_fault_and_writes_metrics_and_stays_up(self):
        daemonset = yaml.safe_load((CONFIGS / "kubernetes/daemonset.yaml").read_text())
        (container,) = daemonset["spec"]["template"]["spec"]["containers"]
        for mount in container["volumeMounts"]:
            (self.folder / mount["mountPath"].lstrip("/")).mkdir()
        tree = write_sysfs(self.folder / "sys", "1: DOWN")
        check = [word.lstrip("/") for word in container["args"]] + ["--sysfs", tree, "--expect-ports", "2"]
        options = {"env": self.environment, "cwd": self.folder, "start_new_session": True}
        with subprocess.Popen(container["command"] + check, stdout=subprocess.PIPE, text=True, **options) as pod:
            try:
                self.assertRegex(pod.stdout.readline(), "^FAULT")
                self.assertIsNone(pod.poll())
            finally:
                os.killpg(pod.pid, signal.SIGKILL)
        self.assertIn("mlx5_1", (self.folder / "metrics/fabric-probe-local.prom").read_text())

    def test_a_pod_reports_its_nodes_name(self):
        environment = self.environment | {"FABRIC_PROBE_HOST": "gpu-node-7"}
        tree = write_sysfs(self.folder / "sys")
        result = json.loads(succeed(PROGRAM, "local", "--sysfs", tree, "--format", "json", env=environment))
        self.assertEqual([link["id"] for link in result["links"]], ["gpu-node-7:mlx5_0:1", "gpu-node-7:mlx5_1:1"])


if __name__ == "__main__":
    unittest.main()
