"""There is no operator and no node here: the tests set an MPIJob's conditions, as the operator would."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

import yaml

EXAMPLES = Path(__file__).resolve().parents[2] / "configs/kubernetes"
MPIJOB = EXAMPLES / "mpijob.yaml"
NIGHTLY_ACCOUNT = "system:serviceaccount:default:fabric-probe"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, what):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.5)


class ApiServer(unittest.TestCase):
    @classmethod
    def serve(cls, *command):
        log = cls.enterClassContext(open(cls.folder / f"{command[0]}.log", "w"))
        server = cls.enterClassContext(subprocess.Popen(command, cwd=cls.folder, stdout=log, stderr=log))
        cls.addClassCleanup(server.kill)

    @classmethod
    def environment_of(cls, token):
        cluster = {"server": f"https://127.0.0.1:{cls.port}", "certificate-authority": "certificates/apiserver.crt"}
        config = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
        }
        (cls.folder / token).write_text(json.dumps(config))
        return {"PATH": os.environ["PATH"], "HOME": str(cls.folder), "KUBECONFIG": str(cls.folder / token)}

    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.port = free_port()
        clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        (cls.folder / "tokens").write_text(f"admin,admin,1,system:masters\nnightly,{NIGHTLY_ACCOUNT},2\n")
        subprocess.run(["openssl", "genrsa", "-out", cls.folder / "key"], check=True, capture_output=True)
        cls.serve(
            *("etcd", f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}"),
            *(f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}"),
            f"--initial-cluster=default={peers}",
        )
        cls.serve(
            *("kube-apiserver", f"--etcd-servers={clients}", "--cert-dir=certificates", f"--secure-port={cls.port}"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
            *("--token-auth-file=tokens", "--authorization-mode=RBAC", "--service-cluster-ip-range=10.0.0.0/24"),
            *("--service-account-key-file=key", "--service-account-signing-key-file=key"),
            "--service-account-issuer=test",
        )
        cls.admin, cls.nightly = cls.environment_of("admin"), cls.environment_of("nightly")
        wait_until(lambda: cls.attempt("get", "namespace", "default").returncode == 0, "the API server")
        cls.kubectl("create", "--filename", os.environ["MPIJOB_CRD"])
        wait_until(lambda: cls.attempt("get", "mpijobs").returncode == 0, "the MPIJob type")
        cls.kubectl("create", "serviceaccount", "default")
        cls.kubectl("apply", "--validate=strict", "--filename", EXAMPLES / "cronjob.yaml")

    @classmethod
    def attempt(cls, *arguments, text=""):
        command = ["kubectl", *arguments]
        return subprocess.run(command, env=cls.admin, input=text, capture_output=True, text=True, timeout=120, check=False)

    @classmethod
    def kubectl(cls, *arguments, text=""):
        done = cls.attempt(*arguments, text=text)
        assert done.returncode == 0, f"kubectl {arguments}: {done.stderr}"
        return done.stdout

    def tearDown(self):
        self.kubectl("delete", "mpijobs", "--all")

    def jobs(self):
        return self.kubectl("get", "mpijobs", "--output", "jsonpath={.items[*].metadata.uid}").split()

    def start(self, *options, **limits):
        """With only the rights that the CronJob has."""
        command = [EXAMPLES / "run-mpijob.sh", *options, MPIJOB]
        script = subprocess.Popen(command, env=self.nightly | limits, stderr=subprocess.PIPE, text=True)
        self.enterContext(script)
        self.addCleanup(script.terminate)
        return script

    def set_conditions(self, **conditions):
        wait_until(self.jobs, "the job")
        status = {"conditions": [{"type": name, "status": str(holds)} for name, holds in conditions.items()]}
        patch = json.dumps({"status": status})
        self.kubectl("patch", "mpijob", "fabric-probe", "--subresource=status", "--type=merge", "--patch", patch)

    def assert_ends(self, script, code, message, jobs_left=()):
        errors = script.communicate(timeout=120)[1]
        self.assertEqual(script.returncode, code, errors)
        self.assertIn(message, errors)
        self.assertNotIn("orbidden", errors)
        self.assertEqual(self.jobs(), list(jobs_left))

    def test_every_manifest_is_accepted_and_a_misspelt_field_is_not(self):
        check = ("apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename", "-")
        manifests = list(EXAMPLES.glob("*.yaml"))
        self.assertEqual(len(manifests), 3)
        for manifest in manifests:
            with self.subTest(manifest.name):
                self.kubectl(*check, text=manifest.read_text())
                misspelt = self.attempt(*check, text=manifest.read_text().replace("command:", "comand:"))
                self.assertIn("comand", misspelt.stderr)
                self.assertNotEqual(misspelt.returncode, 0)

    def test_the_mpijobs_templates_make_valid_pods(self):
        for role, replicas in yaml.safe_load(MPIJOB.read_text())["spec"]["mpiReplicaSpecs"].items():
            pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": role.lower()}}
            pod["spec"] = replicas["template"]["spec"]
            self.kubectl("create", "--dry-run=server", "--validate=strict", "--filename", "-", text=json.dumps(pod))

    def test_a_job_whose_workers_never_start_is_deleted(self):
        self.assert_ends(self.start(FABRIC_PROBE_START_LIMIT="1"), 3, "did not start within 1 s")

    def test_a_job_that_never_ends_is_deleted(self):
        script = self.start(FABRIC_PROBE_RUN_LIMIT="1")
        self.set_conditions(Running=True, Failed=False)
        self.assert_ends(script, 3, "did not end within 1 s")

    def test_the_exit_code_follows_the_job(self):
        for condition, code, message in [("Succeeded", 0, "deleted"), ("Failed", 1, "fabric-probe failed")]:
            script = self.start()
            self.set_conditions(Created=True, Running=False, **{condition: True})
            self.assert_ends(script, code, message)

    def test_a_stopped_script_deletes_its_job(self):
        script = self.start()
        self.set_conditions(Running=True)
        script.terminate()
        self.assert_ends(script, 3, "stopped by a signal")

    def test_an_earlier_job_stays_unless_it_is_to_be_replaced(self):
        self.kubectl("create", "--filename", MPIJOB)
        earlier = self.jobs()
        self.assert_ends(self.start(), 3, "already exists", jobs_left=earlier)
        self.assert_ends(self.start("--replace", FABRIC_PROBE_START_LIMIT="1"), 3, "did not start")


class Worker(unittest.TestCase):
    def test_sshd_takes_the_jobs_settings_and_no_others(self):
        kept = {"NCCL_IB_HCA": "=mlx5_0:1,mlx5_1", "NCCL_X": "a \"b\" \\ 'c' #d", "NCCL_Y": "", "FABRIC_PROBE_HOST": "n7"}
        kept["PATH"] = os.environ["PATH"]
        command = [EXAMPLES / "with-job-settings.sh", shutil.which("sshd"), "-G", "-f", os.devnull]
        settings = subprocess.check_output(command, env=kept | {"TOKEN": "x"}, text=True).splitlines()
        sent = [line.split(" ", 1)[1] for line in settings if line.lower().startswith("setenv ")]
        self.assertEqual(dict(setting.split("=", 1) for setting in sent), kept)


if __name__ == "__main__":
    unittest.main()
