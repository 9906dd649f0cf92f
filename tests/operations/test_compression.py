"""Old journals compressed with zstd: only on request, only one's own, never at a loss, and read by every command."""

import fcntl
import json
import os
import resource
import shutil
import time
import unittest
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

from workplace import PROGRAM, ROOT, ScratchCase, run, succeed, write

LINK = "n1:mlx5_0:1"
PLAIN, PACKED = "record.jsonl", "record.jsonl.zst"
DAY_S = 86_400


def make_old(run_folder: Path, days: int) -> Path:
    for file in sorted(run_folder.iterdir()):
        os.utime(file, (time.time() - days * DAY_S,) * 2)
    return run_folder


def journals_in(run_folder: Path) -> list[str]:
    return sorted(file.name for file in run_folder.iterdir() if file.name.startswith(("record", ".")))


class Compression(ScratchCase):
    def setUp(self):
        super().setUp()
        faults = [{"kind": "loss", "link": LINK, "direction": "tx", "value": 0.001}]
        write(self.folder / "scenario.json", json.dumps({"nodes": 6, "rails": 2, "faults": faults}))

    def program(self, *arguments: object, **options: Any) -> CompletedProcess[str]:
        return run(PROGRAM, *arguments, env=self.environment, cwd=self.folder, **options)

    def probe(self, *flags: object) -> CompletedProcess[str]:
        outcome = self.program("--per-link", "--simulate", "scenario.json", *flags)
        self.assertEqual(outcome.returncode, 2, outcome.stderr)
        return outcome

    def saved_run(self, name: str, days_old: int = 40) -> Path:
        self.probe("--out", f"runs/{name}")
        return make_old(self.folder / "runs" / name, days_old)

    def compress(self, **options: Any) -> CompletedProcess[str]:
        return self.program("history", "runs", "--compress-after", 30, **options)

    def test_every_command_answers_as_before(self):
        folder = self.saved_run("a")
        original = (folder / PLAIN).read_text()
        log = write(self.folder / "job.log", "n1:7:7 [0] NCCL WARN NET/IB : Got completion with error 12, opcode 0\n")

        def answers() -> list[object]:
            commands = [["report", name, "--format", "json"] for name in (folder, folder / PLAIN, folder / "result.json")]
            commands += [["ticket", folder, "--link", LINK, "--out", "ticket.tar.gz"], ["history", "runs", "--format", "repairs"],
                         ["baseline", folder, "--healthy-links", "--out", "baseline.json"], ["triage", log, "--run", folder],
                         ["--per-link", "--simulate", "scenario.json", "--link", LINK, "--since", folder, "--format", "csv"]]
            outcomes = [self.program(*command) for command in commands]
            self.assertNotIn(64, [outcome.returncode for outcome in outcomes], outcomes)
            return [(outcome.returncode, outcome.stdout) for outcome in outcomes]

        before = answers()
        summary = (folder / "summary.jsonl").stat()
        self.assertRegex(self.compress().stdout, "^Compressed 1 journal from")
        self.assertEqual(journals_in(folder), [PACKED])
        self.assertEqual(succeed("zstd", "--decompress", "--stdout", folder / PACKED), original)
        self.assertEqual(answers(), before)
        self.assertEqual((folder / "summary.jsonl").stat().st_mtime_ns, summary.st_mtime_ns)
        self.assertEqual(self.program("report", folder / PACKED, "--format", "json").stdout, before[0][1])
        self.assertEqual(self.program("ticket", folder, "--link", LINK, "--out", folder / PACKED).returncode, 64)

        (folder / "summary.jsonl").unlink()
        self.assertEqual(self.program("history", "runs", "--slurm", "exclude").stdout, "n1\n")
        self.assertTrue((folder / "summary.jsonl").exists())
        self.probe("--out", folder)
        self.assertEqual(journals_in(folder), [PLAIN])

    def test_a_run_of_the_first_release_gets_a_summary_and_opens_whole(self):
        folder = self.folder / "runs/old"
        folder.mkdir(parents=True)
        shutil.copy(ROOT / "tests/cases/first-release-lossy.jsonl", folder / PLAIN)
        before = self.program("report", make_old(folder, 400), "--format", "json").stdout
        self.assertEqual(self.compress().returncode, 0)
        self.assertEqual(sorted(file.name for file in folder.iterdir()), [PACKED, "summary.jsonl"])
        self.assertEqual(json.loads(self.program("report", folder, "--format", "json").stdout), json.loads(before))

    def test_probes_compress_only_when_asked_and_only_what_is_old(self):
        site = self.folder / "site"
        site.mkdir(mode=0o755)
        own = self.folder / ".local/state/fabric-probe/runs"
        config = write(self.folder / ".config/fabric-probe/fabric-probe.conf", f"site-runs = {site}\n")
        self.probe()
        old = [make_old(next(folder.iterdir()), 31) for folder in (site, own)]
        self.probe()
        write(config, f"site-runs = {site}\ncompress-after = 30\n")
        self.probe("--compress-after", "never")
        self.program("history")
        self.assertEqual(list(self.folder.rglob(PACKED)), [])
        self.assertEqual(self.probe().stderr, "")
        self.assertEqual({file.parent for file in self.folder.rglob(PACKED)}, set(old))
        self.assertEqual((old[0] / PACKED).stat().st_mode & 0o777, 0o644)
        self.program("history", own, "--compress-after", 0)
        self.assertEqual(list(own.rglob(PLAIN)), [])
        self.assertEqual(self.program("report").returncode, 2)

    def test_a_full_disk_loses_nothing(self):
        folder = self.saved_run("a")
        original = (folder / PLAIN).read_bytes()
        outcome = self.compress(restore_signals=False, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)))
        self.assertEqual(outcome.returncode, 3)
        self.assertIn("record.jsonl is left uncompressed: File too large", outcome.stderr)
        self.assertEqual((journals_in(folder), (folder / PLAIN).read_bytes()), ([PLAIN], original))

    def test_a_process_killed_while_writing_loses_nothing(self):
        folder = self.saved_run("a")
        original = (folder / PLAIN).read_bytes()
        outcome = self.compress(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)))
        self.assertLess(outcome.returncode, 0)
        self.assertEqual((len(journals_in(folder)), (folder / PLAIN).read_bytes()), (2, original))
        self.compress()
        self.assertEqual(journals_in(folder), [PACKED])

    def test_unfinished_running_recent_and_linked_runs_stay_as_they_are(self):
        unfinished, running, recent = self.saved_run("unfinished"), self.saved_run("running"), self.saved_run("recent", 29)
        os.truncate(unfinished / PLAIN, (unfinished / PLAIN).stat().st_size // 2)
        make_old(unfinished, 40)
        lock = os.open(running, os.O_RDONLY)
        self.addCleanup(os.close, lock)
        fcntl.flock(lock, fcntl.LOCK_EX)
        elsewhere = self.saved_run("linked").rename(self.folder / "elsewhere")
        (self.folder / "runs/linked").symlink_to(elsewhere)
        outcome = self.compress()
        self.assertRegex(outcome.stdout, "^Compressed 0 journals")
        self.assertIn("still running, or was cut short", outcome.stderr)
        self.assertEqual([journals_in(folder) for folder in (unfinished, running, recent, elsewhere)], [[PLAIN]] * 4)

    @unittest.skipUnless(os.geteuid() == 0, "giving a run to another user needs root")
    def test_not_even_root_touches_another_users_run(self):
        mine, theirs = self.saved_run("mine"), self.saved_run("theirs")
        succeed("chown", "-R", "64101", theirs)
        self.assertEqual(self.compress().stderr, "")
        self.assertEqual([journals_in(mine), journals_in(theirs)], [[PACKED], [PLAIN]])

    def test_a_journal_that_a_person_compressed_or_spoiled(self):
        folder = self.saved_run("a")
        succeed("zstd", "--quiet", "--rm", folder / PLAIN)
        self.assertEqual(self.program("report", folder).returncode, 2)
        write(folder / PACKED, "not zstd at all")
        outcome = self.program("report", folder)
        self.assertEqual(outcome.returncode, 64)
        self.assertIn("record.jsonl.zst: is damaged, or not a zstd file", outcome.stderr)
        self.saved_run("b")
        self.assertIn("run a is skipped", self.program("history", "runs").stderr)

    def test_mistakes_are_named(self):
        self.saved_run("a")
        for flags, words in [(["runs", "--compress-after", "30d"], "whole number of days"), (["absent", "--compress-after", 1], "absent"),
                             (["runs/a", "--compress-after", 1], "is one run"),
                             (["runs", "--compress-after", 1, "--format", "json"], "cannot be combined")]:
            outcome = self.program("history", *flags)
            self.assertEqual(outcome.returncode, 64)
            self.assertIn(words, outcome.stderr)
        self.assertEqual(journals_in(self.folder / "runs/a"), [PLAIN])


if __name__ == "__main__":
    unittest.main()
