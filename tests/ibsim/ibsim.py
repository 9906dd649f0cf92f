"""ibsim with a real OpenSM, in a network namespace of their own. The first argument is the folder of programs."""

import glob
import os
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

LIMIT_S = 120


def built(name):
    return os.path.abspath(os.path.join(sys.argv[1], name))


class Ibsim(unittest.TestCase):
    """Starts ibsim on `fabric`, and lets OpenSM bring it up from `manager`."""

    fabric = ""
    manager = "n0"
    limits = ()

    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        libraries = glob.glob("/usr/lib/*/umad2sim/libumad2sim.so")
        assert libraries, "install ibsim-utils, libumad2sim0, opensm and infiniband-diags"
        cls.library = libraries[0]
        (cls.folder / "fabric").write_text(cls.fabric)
        cls.log = cls.folder / "ibsim.log"
        cls.ibsim = cls.enterClassContext(
            subprocess.Popen(
                ["stdbuf", "-o0", "ibsim", *cls.limits, "-s", "fabric"],
                cwd=cls.folder,
                stdin=subprocess.PIPE,
                stdout=cls.enterClassContext(cls.log.open("w")),
                stderr=subprocess.STDOUT,
                bufsize=0,
            )
        )
        cls.addClassCleanup(cls.ibsim.kill)
        cls.await_prompts(1)
        cls.client(cls.manager, "opensm", "--once", "--log_file", "opensm.log", "--config", "/dev/null")

    @classmethod
    def await_prompts(cls, count):
        deadline = time.monotonic() + LIMIT_S
        while cls.log.read_text().count("sim>") < count:
            assert time.monotonic() < deadline and cls.ibsim.poll() is None, cls.log.read_text()
            time.sleep(0.01)

    @classmethod
    def attached_to(cls, host):
        # The library is not built with a sanitizer, and leaves its own allocations behind.
        return os.environ | {
            "LD_PRELOAD": cls.library,
            "SIM_HOST": host,
            "OSM_CACHE_DIR": str(cls.folder),
            "OSM_TMP_DIR": str(cls.folder),
            "ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0",
        }

    @classmethod
    def client(cls, host, *command):
        options = {"env": cls.attached_to(host), "cwd": cls.folder, "text": True, "timeout": LIMIT_S}
        return subprocess.check_output(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)

    def console(self, command):
        prompts = self.log.read_text().count("sim>")
        self.ibsim.stdin.write(f"{command}\n".encode())
        self.await_prompts(prompts + 1)

    def plant(self, port, count):
        self.console(f"PerformanceSet {port} PortCounters.SymbolErrorCounter={count}")

    def program(self, *arguments):
        command = [built("fabric-probe"), *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=LIMIT_S, check=False)


def enter_own_network_namespace():
    """ibsim's sockets have abstract names, so another ibsim or OpenSM on this machine would share them."""
    if sys.argv[-1] == "--inside":
        return
    unshare = ["unshare", "--net"] if os.geteuid() == 0 else ["unshare", "--map-root-user", "--net"]
    if subprocess.run([*unshare, "true"], check=False).returncode != 0:
        print("skipped: making a network namespace needs root here")
        sys.exit(77)
    os.execvp("unshare", [*unshare, sys.executable, "-B", *sys.argv, "--inside"])


def main():
    enter_own_network_namespace()
    os.environ["PATH"] += ":/usr/sbin"
    unittest.main(argv=sys.argv[:1] + sys.argv[2:-1])
