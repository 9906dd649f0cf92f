import tempfile
import unittest
from pathlib import Path

from check_includes import violations


def check(source, text):
    with tempfile.TemporaryDirectory() as root:
        path = Path(root, source)
        path.parent.mkdir(parents=True)
        path.write_text(text)
        return list(violations(Path(root)))


class IncludeTable(unittest.TestCase):
    def test_own_lower_and_library_headers_pass(self):
        text = '#include "probes/node.hpp"\n#include "../../topology/numa.hpp"\n#include <fmt/format.h>\n'
        self.assertEqual(check("probes/verbs/flow.cpp", text), [])

    def test_violation_is_named_with_its_line(self):
        self.assertEqual(
            check("diagnosis/blame.cpp", '\n#include "probes/node.hpp"\n'),
            ["diagnosis/blame.cpp:2: diagnosis/ must not include probes/node.hpp; it may include record, support"],
        )

    def test_other_spellings_do_not_get_past(self):
        for name in ("<runner/a.hpp>", '"../runner/a.hpp"', '"record/../runner/a.hpp"', '"tests/common/a.hpp"'):
            with self.subTest(name):
                self.assertEqual(len(check("record/flow.hpp", f"#  include {name}\n")), 1)


if __name__ == "__main__":
    unittest.main()
