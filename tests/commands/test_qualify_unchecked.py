"""A qualification does not pass while the tests of some file never ran."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

import firstbad
from qualifications import kinds, qualify_tests

TEST = "\ndef test_it():\n    pass\n"
CASE = "\nimport unittest\nclass Work(unittest.TestCase):\n    def test_it(self):\n        pass\n"
BROKEN_FIXTURE = "import pytest\n@pytest.fixture(autouse=True)\ndef database():\n    raise OSError('it is down')"
STOPPED = {
    "import/test_a.py": "from demo import NEVER" + TEST,
    "syntax/test_a.py": "print 'hello'" + TEST,
    "exits/test_a.py": "import os\nos._exit(0)" + TEST,
    "crashes/test_a.py": "import os\nos.abort()" + TEST,
    "conftest/test_a.py": TEST,
    "fixture/test_a.py": TEST,
    "quits/test_a.py": TEST,
    "plugin/test_a.py": TEST,
    "unittest/checks.py": "import sys\nsys.exit(0)" + CASE,
    "baseline/test_a.py": "import demo\nassert demo.LIMIT == 1\ndef test_it():\n    demo.work()",
    "uninstallable/test_a.py": "# /// script\n# dependencies = ['demo', 'nowhere']\n# ///" + TEST,
}
BESIDE_THEM = {
    "conftest/conftest.py": "from demo import NEVER",
    "fixture/conftest.py": BROKEN_FIXTURE,
    "quits/conftest.py": "import pytest\ndef pytest_collection():\n    pytest.exit('no database', returncode=0)",
    "plugin/pytest.ini": "[pytest]\naddopts = --cov",
}


def save(files):
    for name, text in {"fine/test_a.py": TEST, **files}.items():
        Path("suite", name).parent.mkdir(parents=True, exist_ok=True)
        Path("suite", name).write_text(text)


def junit_errors(finding):
    cases = ElementTree.fromstring(firstbad.render(finding, "junit")).findall(".//testcase[error]")
    return {case.get("name").removeprefix("suite/").partition("::")[0] for case in cases}


def test_a_file_whose_tests_never_ran_is_no_pass(tester):
    save(STOPPED | BESIDE_THEM)
    finding = qualify_tests(tester)
    assert (finding.exit_status, len(finding.passing), junit_errors(finding)) == (3, 1, set(STOPPED))
    assert finding.summary.startswith("No answer for demo 1.1 against 1.0, since the tests of 11 files never ran")


def test_a_named_test_whose_file_cannot_be_imported(tester):
    save({"import/test_a.py": STOPPED["import/test_a.py"]})
    assert qualify_tests(tester, "suite/fine", "suite/import/test_a.py::test_it").exit_status == 3


def test_merged_shards_keep_the_file_that_never_ran(tester):
    save({"import/test_a.py": STOPPED["import/test_a.py"]})
    for number in (1, 2):
        Path(f"{number}.json").write_text(firstbad.render(qualify_tests(tester, shard=f"{number}/2"), "json"))
    assert tester.type("report", "1.json", "2.json", "--check").status == 3


def test_files_that_are_skipped_on_purpose_or_whose_tests_fail_do_not_block(tester):
    skipped = "import pytest\npytest.skip('not here', allow_module_level=True)" + TEST
    save({"skips/test_a.py": skipped, "fails/test_a.py": "def test_it():\n    assert False", "data/bad.py": "def ("})
    finding = qualify_tests(tester)
    assert (finding.exit_status, junit_errors(finding)) == (0, set())


def test_a_project_can_list_such_files_as_known(tester):
    save({name: STOPPED[name] for name in ("import/test_a.py", "syntax/test_a.py", "uninstallable/test_a.py")})
    Path("suite/.git").mkdir()
    Path("pyproject.toml").write_text("[[tool.firstbad.qualify.known]]\nrepro = 'test_a.py'\nreason = 'retired'")
    finding = qualify_tests(tester)
    assert (finding.exit_status, len(finding.known)) == (0, 3)
    assert qualify_tests(tester, "suite/import").exit_status == 3


@pytest.mark.parametrize(
    ("name", "setting"),
    [(".pytest.ini", "python_functions = should_*"), (".pytest.toml", "python_functions = ['should_*']")],
)
def test_a_hidden_configuration_file_is_read(tester, name, setting):
    save({name: f"[pytest]\n{setting}", "fine/test_a.py": f"import demo{TEST}def should_work():\n    demo.work()"})
    assert kinds(qualify_tests(tester)) == {"fine/test_a.py::should_work": "regressions"}
