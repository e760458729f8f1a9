"""A file of tests is run as tests, whatever the command."""

import sys

import pytest

import firstbad
from firstbad.output import rebuild
from users import GOOD, edges

PYTEST = """
import demo, pytest

@pytest.mark.skip
def test_later():
    pass

def test_work():
    demo.work()
"""
UNITTEST = """
import unittest, demo

class Work(unittest.TestCase):
    def test_a(self):
        with self.subTest(1):
            self.skipTest("later")
        with self.subTest(2):
            self.assertEqual(demo.A, 1)

    def test_b(self):
        self.assertEqual(demo.B, 1)
"""


def test_a_pytest_file(tester):
    script, options = tester.script(PYTEST), tester.options(quick=True, python="{}.{}".format(*sys.version_info))
    finding = firstbad.bisect(script, options)
    assert (finding.first_bad, str(finding.signature)) == ("1.1", "ValueError: the widget melted")
    assert firstbad.diff(script, "1.0", "1.1", options).same is False
    assert rebuild.commands(finding.runs[0])[-1].endswith(f"-m pytest {script}")
    skipped = tester.script(PYTEST.partition("def test_work")[0])
    assert firstbad.run(skipped, "1.0", options).exit_status == 125


@pytest.mark.parametrize("ending", ["", "unittest.main()", "if __name__ == '__main__':\n    unittest.main(exit=False)"])
def test_a_unittest_file_needs_no_pytest_and_its_tests_fail_apart(user, index, ending):
    index.history("demo", ["A = B = 1", "A, B = 2, 1", "A, B = 1, 2"])
    finding = user.bisect(user.script(UNITTEST + ending), quick=True)
    assert (*edges(finding), finding.untested) == ("1.0", "1.2", "1.2", None, ["1.1"])
    assert str(finding.signature) == "AssertionError: 2 != 1"


def test_unittest_cases_that_are_all_skipped_judge_nothing(user, index):
    index.history("demo", [GOOD])
    code = "import unittest\n\n@unittest.skip('later')\nclass Work(unittest.TestCase):\n    def test_it(self): pass\n"
    assert user.run(code).outcome == "skip"
