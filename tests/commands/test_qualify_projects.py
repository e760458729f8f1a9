"""Qualifying with a project's own tests folder, which runs as pytest would run it there."""

import shlex

from qualifications import kinds, qualify_tests, save

PROJECT = {
    "pyproject.toml": """
[project]
name = "shop"
version = "3.2"
dependencies = ["demo"]

[dependency-groups]
test = ["pytest"]

[tool.pytest.ini_options]
addopts = "-x --ignore=tests/test_slow.py"
python_files = ["test_*.py", "check_*.py"]
python_functions = ["test_*", "should_*"]
filterwarnings = ["error"]
""",
    "src/shop/__init__.py": "from importlib.metadata import version\nfrom demo import LIMIT\nVERSION = version('shop')",
    "conftest.py": "import pytest\n@pytest.fixture\ndef shop():\n    import shop\n    return shop",
    "tests/__init__.py": "",
    "tests/conftest.py": "collect_ignore = ['test_retired.py']",
    "tests/sizes.py": "WANTED = 2",
    "tests/data/limit_2.txt": "2",
    "tests/data/plugin.py": "raise SystemExit(1)",
    "tests/test_slow.py": "import demo\ndef test_it():\n    demo.work()",
    "tests/test_retired.py": "import demo\ndef test_it():\n    demo.work()",
    "tests/deep/__init__.py": "",
    "tests/deep/check_shop.py": """
import warnings
from pathlib import Path
from ..sizes import WANTED

def should_import_relatively(shop):
    assert shop.LIMIT == WANTED

def should_find_data(shop):
    assert int((Path("tests") / "data" / f"limit_{WANTED}.txt").read_text()) == shop.LIMIT

def should_not_warn(shop):
    if shop.LIMIT == 1:
        warnings.warn("too few")

def should_know_itself(shop):
    assert (shop.VERSION, __name__) == ("3.2", "tests.deep.check_shop")
""",
}


def test_a_project_with_its_configuration_code_and_data(tester):
    save(PROJECT)
    finding = qualify_tests(tester, "tests")
    assert kinds(finding) == {
        "tests/deep/check_shop.py::should_import_relatively": "regressions",
        "tests/deep/check_shop.py::should_find_data": "regressions",
        "tests/deep/check_shop.py::should_not_warn": "regressions",
        "tests/deep/check_shop.py::should_know_itself": "passing",
        "tests/test_slow.py": "untested",
        "tests/test_retired.py": "untested",
    }
    assert finding.notes == ["Left out, since pytest would not collect them: plugin.py."]
    run = finding.runs[finding.regressions[0].candidate]
    again = tester.type(*shlex.split(run.repeat)[1:], "--json").json["runs"][0]
    assert (again["lock"], again["signature"]["message"]) == (run.lock, run.signature.message)


def test_a_parent_conftest_and_data_with_no_configuration(tester):
    test = "import json\ndef test_it(library):\n    assert json.load(open('suite/deep/limit.json')) == library.LIMIT"
    conftest = "import demo, pytest\n@pytest.fixture\ndef library():\n    return demo"
    save({"suite/conftest.py": conftest, "suite/deep/test_a.py": test, "suite/deep/limit.json": "2"})
    assert kinds(qualify_tests(tester)) == {"deep/test_a.py::test_it": "regressions"}


def test_the_projects_own_code_does_not_hide_the_builds_of_it(tester):
    settings = "[project]\nname = 'demo'\n[tool.pytest.ini_options]\npythonpath = ['src']"
    test = "import demo\ndef test_it():\n    assert demo.LIMIT == 2"
    save({"pyproject.toml": settings, "src/demo/__init__.py": "LIMIT = 2", "tests/test_a.py": test})
    assert kinds(qualify_tests(tester, "tests")) == {"tests/test_a.py::test_it": "regressions"}


def test_a_configuration_that_needs_a_plugin_names_the_remedy(tester):
    save({"pytest.ini": "[pytest]\naddopts = --cov", "tests/test_a.py": "import demo\ndef test_it(): pass"})
    finding = qualify_tests(tester, "tests")
    assert (finding.exit_status, "--with adds a plugin" in finding.untested[0].reason) == (3, True)


def test_a_private_folder_of_tests_and_a_bound_on_the_package(tester):
    test = "import demo\ndef test_it():\n    demo.work()"
    save({"pyproject.toml": "[project]\ndependencies = ['demo<1.1']", "tests/_internal/test_a.py": test})
    (entry,) = qualify_tests(tester, "tests").regressions
    assert (entry.repro, entry.signature.type) == ("tests/_internal/test_a.py::test_it", "ValueError")
