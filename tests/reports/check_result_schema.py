"""Validates what the built program prints and saves against docs/result.schema.json.

usage: check_result_schema.py PROGRAM
"""

import copy
import csv
import io
import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import jsonschema

ROOT = Path(__file__).resolve().parents[2]
SCHEMA = json.loads((ROOT / "docs/result.schema.json").read_text())
EXIT_CODES = {"healthy": 0, "suspect": 1, "fault": 2, "incomplete": 3}


def closed(schema):
    """The published schema allows later keys. Ours must not print one that it fails to describe."""
    if not isinstance(schema, dict):
        return schema
    strict = {key: closed(value) for key, value in schema.items()}
    return {**strict, "additionalProperties": False} if "properties" in schema else strict


VALIDATOR = jsonschema.Draft202012Validator(closed(SCHEMA))


class ResultSchema(unittest.TestCase):
    program = None

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def run_program(self, *words):
        homes = {f"XDG_{kind}_HOME": str(self.folder / kind) for kind in ("CONFIG", "STATE", "DATA")}
        return subprocess.run([self.program, *words], env={**os.environ, **homes}, capture_output=True, timeout=120)

    def valid_result(self, *words):
        done = self.run_program(*words, "--format", "json")
        self.assertTrue(done.stdout, done.stderr)
        result = json.loads(done.stdout)
        VALIDATOR.validate(result)
        self.assertEqual(done.returncode, EXIT_CODES[result["verdict"]])
        return result

    def simulate(self, faults, *words):
        scenario = self.folder / "scenario.json"
        scenario.write_text(json.dumps({"nodes": 8, "rails": 2, "nodes_per_leaf": 4, "faults": faults}))
        return self.valid_result("--per-link", "--simulate", scenario, "--out", self.folder / "run", *words)

    def test_faulty_simulation_prints_saves_and_reports_one_result(self):
        printed = self.simulate(
            [
                {"kind": "loss", "link": "n1:mlx5_0:1", "direction": "tx", "value": 0.001},
                {"kind": "down", "link": "n2:mlx5_1:1"},
                {"kind": "freeze", "host": "n5"},
            ]
        )
        self.assertTrue(printed["findings"])
        self.assertEqual(printed, json.loads((self.folder / "run/result.json").read_text()))
        self.assertEqual(printed, self.valid_result("report", self.folder / "run"))

    def test_check_after_repair(self):
        self.simulate([{"kind": "down", "link": "n2:mlx5_1:1"}])
        earlier = (self.folder / "run").rename(self.folder / "earlier")
        (check,) = self.simulate([], "--link", "n2:mlx5_1:1", "--since", earlier)["repairs"]
        self.assertEqual((check["earlier_code"], check["outcome"]), ("down", "fixed"))

    def test_nightly_simulation_has_its_further_figures(self):
        links = self.simulate([], "--profile", "nightly")["links"]
        self.assertTrue(any(link["by_size"] for link in links))

    def test_journal_of_version_1(self):
        (self.folder / "record.jsonl").write_bytes((ROOT / "tests/record/samples/journal-v1.jsonl").read_bytes())
        self.assertEqual(self.valid_result("report", self.folder)["elapsed_s"], 7.25)

    def test_imported_pairs_with_hostile_names(self):
        pairs = self.folder / "pairs.csv"
        pairs.write_bytes(b'src,dst,gbps,lat_us\n=a,"b,""\x1b",391,2\n"b,""\x1b",c\xff,390,2\nc\xff,=a,0,\n')
        result = self.valid_result("report", "--pairs", pairs)
        self.assertEqual((result["source"], result["elapsed_s"], result["started"]), ("imported", None, None))
        self.assertEqual([link["id"] for link in result["links"]], ["=a", 'b,"\x1b', "c\\xff"])
        printed = self.run_program("report", "--pairs", pairs, "--format", "csv").stdout
        rows = csv.DictReader(io.StringIO(printed.decode()))
        self.assertEqual([row["id"] for row in rows], ["'=a", 'b,"\\x1b', "c\\xff"])

    def test_saved_optics_add_their_module(self):
        result = self.valid_result("optics", ROOT / "tests/fuzz/seeds/optics/mlxlink.txt")
        self.assertEqual((result["verdict"], result["module"]["rx_dbm"]), ("fault", [1.2, 1.0, -2.5, 0.9]))
        self.assertEqual(self.run_program("optics", ROOT / "CMakeLists.txt").returncode, 64)

    def test_schema_refuses_a_zero_for_the_unmeasured_and_a_missing_key(self):
        jsonschema.Draft202012Validator.check_schema(SCHEMA)
        result = self.simulate([])
        for damage in (lambda link: link.update(tx_gbps=0), lambda link: link.pop("rail")):
            damaged = copy.deepcopy(result)
            damage(damaged["links"][0])
            self.assertFalse(VALIDATOR.is_valid(damaged))


if __name__ == "__main__":
    ResultSchema.program = sys.argv.pop(1)
    unittest.main()
