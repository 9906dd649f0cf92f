"""From a lossy link on real verbs to its ticket, and the check after repair."""

import hashlib
import re
import shutil
import tarfile
from pathlib import PurePath

from case import LabCase
from probe import link_fault, run_on_host

LINK = "n2:rxe1:1"


class Ticket(LabCase):
    def ticket(self, run, *options):
        archive = self.folder / "ticket.tar.gz"
        done = run_on_host("ticket", run, "--link", LINK, "--out", archive, *options)
        self.assertEqual(done.returncode, 0, done.stderr)
        with tarfile.open(archive) as tar:
            return {member.name: tar.extractfile(member).read().decode() for member in tar}

    def test_a_lossy_link_gets_a_ticket_and_is_fixed_once_the_fault_is_lifted(self):
        self.lab.fault("loss", LINK, "tx", 0.01)
        before = self.probe()
        self.assertEqual(before.report.blames, [link_fault("lossy", LINK, "tx")], before.stdout)
        record = shutil.copy(before.run_folder / "record.jsonl", self.folder)

        files = {PurePath(name).name: text for name, text in self.ticket(record).items()}
        self.assertIn("\nRETURN RECOMMENDED", files["summary.txt"])
        self.assertRegex(files["summary.txt"], rf"mpirun .* -H n2,\S+ fabric-probe --per-link --link {LINK}")
        self.assertRegex(files["counters.txt"], r"completer_retry_err +\d+ +\d+ +\+[1-9]")
        self.assertRegex(files["kernel-log.txt"], r"\n\[ *\d+\.\d+\] .*rxe1")
        self.assertIn("10.77.2.", files["identity.txt"])
        self.assertIn("a software device has no physical layer", files["not-collected.txt"])
        sums = files.pop("SHA256SUMS").splitlines()
        self.assertEqual(sums, [f"{hashlib.sha256(text.encode()).hexdigest()}  {name}" for name, text in files.items()])

        guids = set(re.findall(r"GUID 0x([0-9a-f]{16})", files["identity.txt"]))
        self.assertTrue(guids)
        private = "|".join([r"\bn[0-3]\b", r"10\.77\.", "0a4d:", "fe80:", "52:54:", *guids])
        for name, text in self.ticket(record, "--redact").items():
            self.assertNotRegex(name + "\n" + text, private)

        self.lab.heal()
        after = self.probe("--link", LINK, "--since", before.run_folder)
        self.assertEqual([check["outcome"] for check in after.report.data["repairs"]], ["fixed"], after.stdout)
        self.assertEqual(after.exit_code, 0, after.stdout)
        self.assert_valid(after.report)
