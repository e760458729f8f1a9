"""Qualifying with pytest files, whose tests are the rows."""

import sys

from qualifications import kinds, qualify


def qualify_tests(user, *paths):
    return qualify(user, *paths, python="{}.{}".format(*sys.version_info))


TESTS = """
import pytest

@pytest.mark.parametrize("size", [1, 2])
def test_fits(size, library):
    assert size <= library.LIMIT

class TestMarks:
    @pytest.mark.skip
    def test_skipped(self):
        pass

    @pytest.mark.xfail
    def test_expected(self, library):
        library.work()
"""


def test_each_test_of_a_pytest_file_is_a_row(tester):
    tester.script(TESTS, None, name="suite/test_a.py")
    conftest = "import demo, pytest\n@pytest.fixture\ndef library():\n    return demo"
    tester.script(conftest, None, name="suite/conftest.py")
    finding = qualify_tests(tester)
    assert kinds(finding) == {
        "test_a.py::test_fits[1]": "passing",
        "test_a.py::test_fits[2]": "regressions",
        "test_a.py::TestMarks::test_skipped": "untested",
        "test_a.py::TestMarks::test_expected": "untested",
    }
    assert (finding.regressions[0].signature.type, len(finding.runs)) == ("AssertionError", 8)
    assert kinds(qualify_tests(tester, "suite/test_a.py::test_fits[2]")) == {"test_a.py::test_fits[2]": "regressions"}


def test_a_file_that_only_the_baseline_can_collect(tester):
    tester.script("from demo import GONE\ndef test_it():\n    pass", name="suite/test_a.py")
    (entry,) = qualify_tests(tester).regressions
    assert (entry.repro, entry.signature.type) == ("suite/test_a.py::test_it", "ImportError")


def test_a_file_that_neither_side_can_collect(tester):
    tester.script("from demo import NEVER\ndef test_it():\n    pass", name="suite/test_a.py")
    assert kinds(qualify_tests(tester)) == {"test_a.py": "still_failing"}


def test_tests_that_nothing_calls_do_not_pass_as_a_script(tester):
    tester.script("import demo\ndef test_it():\n    demo.work()", name="suite/checks.py")
    assert kinds(qualify_tests(tester)) == {"checks.py::test_it": "regressions"}


def test_a_conftest_that_only_the_baseline_can_load(tester):
    tester.script("from demo import GONE", None, name="suite/conftest.py")
    tester.script("def test_it():\n    pass", name="suite/test_a.py")
    assert [entry.signature.type for entry in qualify_tests(tester).regressions] == ["ImportError"]


def test_a_test_that_only_one_side_has_is_untested(tester):
    tester.script("import os", None, name="suite/conftest.py")
    code = "import demo\nif demo.LIMIT == 2:\n    def test_it():\n        pass"
    tester.script(code, name="suite/test_a.py")
    assert kinds(qualify_tests(tester)) == {"test_a.py::test_it": "untested"}
