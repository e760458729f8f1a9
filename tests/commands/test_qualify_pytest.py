"""Qualifying with pytest files, whose tests are the rows."""

import pytest

from qualifications import kinds, qualify_tests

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
    finding = qualify_tests(tester)
    assert (kinds(finding), finding.exit_status) == ({"test_a.py": "still_failing"}, 3)
    assert "1 still failing (1 before any test ran)." in finding.summary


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


def test_ids_that_depend_on_the_build(tester):
    code = """
import demo, pytest

@pytest.mark.parametrize("label", [f"limit {demo.LIMIT}", repr(object())])
def test_it(label):
    assert "object" in label or demo.LIMIT == 2

@pytest.mark.parametrize("step", range(3 - demo.LIMIT))
def test_more(step):
    assert step == 0
"""
    tester.script(code, name="suite/test_a.py")
    finding = qualify_tests(tester, quick=False)
    assert [entry.repro.partition("::")[2] for entry in finding.regressions] == ["test_it[limit 1]", "test_more[1]"]
    assert (len(finding.passing), finding.untested, finding.flaky) == (2, [], [])


def test_tests_run_in_order_in_one_process(tester):
    code = "import demo\nseen = []\ndef test_a():\n    seen.append(1)\ndef test_b():\n    assert len(seen) < demo.LIMIT"
    tester.script(code, name="suite/test_a.py")
    assert kinds(qualify_tests(tester)) == {"test_a.py::test_a": "passing", "test_a.py::test_b": "regressions"}


@pytest.mark.parametrize("ending", ["os._exit(0)", "pytest.exit('enough')"])
@pytest.mark.long_after(1)
def test_a_test_that_ends_the_run_hides_no_other(tester, ending):
    code = f"import demo, os, pytest\ndef test_a():\n    {ending}\ndef test_b():\n    demo.work()"
    tester.script(code, name="suite/test_a.py")
    found = kinds(qualify_tests(tester))
    assert (found["test_a.py::test_b"], found["test_a.py::test_a"] == "passing") == ("regressions", False)


CASES = """
import unittest, demo

class Work(unittest.TestCase):
    def test_always(self):
        self.fail()

    def test_parts(self):
        with self.subTest("first"):
            self.skipTest("later")
        with self.subTest("second"):
            demo.work()
"""


@pytest.mark.parametrize("name", ["tests.py", "checks.py"])
def test_unittest_cases_and_a_skipped_subtest(tester, name):
    tester.script(CASES, name=f"suite/{name}")
    finding = qualify_tests(tester)
    assert kinds(finding) == {f"{name}::Work::test_always": "still_failing", f"{name}::Work::test_parts": "regressions"}
    assert finding.regressions[0].signature.type == "ValueError"


def test_an_import_that_only_the_candidate_skips(tester):
    code = """
import demo, pytest

def test_optional():
    pytest.importorskip("json" if demo.LIMIT == 2 else "demo.extra")

def test_guarded():
    try:
        from demo import GONE
    except ImportError:
        pytest.skip("needs GONE")

@pytest.mark.skipif(demo.LIMIT == 1, reason="on purpose")
def test_retired():
    pass
"""
    tester.script(code, name="suite/test_a.py")
    whole = "import demo, pytest\npytest.importorskip('json' if demo.LIMIT == 2 else 'demo.extra')\ndef test_it(): pass"
    tester.script(whole, name="suite/test_b.py")
    finding = qualify_tests(tester, bisect=True)
    assert kinds(finding) == {
        "test_a.py::test_optional": "regressions",
        "test_a.py::test_guarded": "regressions",
        "test_a.py::test_retired": "untested",
        "test_b.py::test_it": "regressions",
    }
    assert "could not import 'demo.extra'" in finding.regressions[-1].reason
    assert finding.untested[0].reason == "on demo 1.1: the test was skipped: on purpose"


def test_a_strict_xfail_that_passes_is_a_failure(tester):
    code = "import demo, pytest\n@pytest.mark.xfail(demo.LIMIT == 1, reason='', strict=True)\ndef test_it(): pass"
    tester.script(code, name="suite/test_a.py")
    assert "XPASS" in qualify_tests(tester).regressions[0].signature.message


def test_a_regression_is_followed_to_its_release(tester):
    tester.script("import demo\ndef test_it():\n    demo.work()", name="suite/test_a.py")
    assert [entry.first_bad for entry in qualify_tests(tester, bisect=True).regressions] == ["1.1"]
