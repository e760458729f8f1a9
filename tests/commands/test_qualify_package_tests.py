"""Qualifying with tests that live inside the package, from a checkout, a tag or an sdist."""

import io
import shlex
import tarfile
from pathlib import Path

import pytest

from firstbad.model.errors import InputError
from qualifications import kinds, qualify_tests, save
from repositories import Repo

OLD = {"kit/__init__.py": "", "kit/src/__init__.py": "", "kit/src/sums.py": "def add(a, b):\n    return a + b\n"}
OLD["kit/src/testing.py"] = "ORIGIN = 'wheel'"
NEW = OLD | {
    "kit/src/sums.py": "def add(a, b):\n    return abs(a + b)\ndef double(a):\n    return 2 * a\n",
    "kit/src/fresh/__init__.py": "VALUE = 1",
}
SUMS_TEST = """
import subprocess, sys
from kit.src import sums, testing
from kit.src.test_helpers import THREE
from kit.tests.numbers import FOUR

def test_plain(two):
    assert sums.add(two, 1) == THREE == FOUR - 1

def test_negative():
    assert sums.add(-2, 1) == -1

def test_double():
    assert sums.double(2) == 4

def test_origins():
    assert (__name__, testing.ORIGIN) == ("kit.src.sums_test", "wheel")
    assert "site-packages" in sums.__file__

def test_in_a_worker():
    subprocess.run([sys.executable, "-c", "import kit.src.sums_test"], cwd="/", check=True)
    subprocess.run([sys.executable, "-E", "-c", "import kit; assert 'site-packages' in kit.__file__"], check=True)
"""
POISON = "raise SystemExit('the checkout was imported')"
CHECKOUT = dict.fromkeys(NEW, POISON) | {
    "pyproject.toml": "[project]\nname = 'kit'\n[tool.pytest.ini_options]\nfilterwarnings = ['error']",
    "conftest.py": "import kit",
    "kit/conftest.py": "import pytest\n@pytest.fixture\ndef two():\n    return 2",
    "kit/src/test_helpers.py": "THREE = 3",
    "kit/src/sums_test.py": SUMS_TEST,
    "kit/src/fresh/fresh_test.py": "from . import VALUE\ndef test_value():\n    assert VALUE == 1",
    "kit/tests/__init__.py": "",
    "kit/tests/numbers.py": "FOUR = 4",
    "kit/tests/four.txt": "4",
    "kit/tests/test_data.py": """
from pathlib import Path
from .numbers import FOUR
from ..src.sums import add

def test_data():
    assert int(Path(__file__).with_name("four" + ".txt").read_text()) == FOUR == add(2, 2)
""",
}
EXPECTED = {
    "kit/src/sums_test.py::test_plain": "passing",
    "kit/src/sums_test.py::test_negative": "regressions",
    "kit/src/sums_test.py::test_double": "new_tests",
    "kit/src/sums_test.py::test_origins": "passing",
    "kit/src/sums_test.py::test_in_a_worker": "passing",
    "kit/src/fresh/fresh_test.py::test_value": "new_tests",
    "kit/tests/test_data.py::test_data": "passing",
}
ONE_TEST = {
    "kit/__init__.py": POISON,
    "pyproject.toml": "[project]\nname = 'kit'",
    "kit/sums_test.py": "from kit.src.sums import add\ndef test_old():\n    assert add(-2, 1) == -1",
}


def sdist_of(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"kit-1.0/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


@pytest.fixture
def kit(tester):
    if "kit" not in tester.index.projects:
        tester.index.publish("kit", "1.0", files=OLD)
        tester.index.upload("kit", "kit-1.0.tar.gz", sdist_of(ONE_TEST))
        tester.index.publish("kit", "1.1", files=NEW, day=3)
    return lambda *paths, **given: qualify_tests(tester, *paths, package="kit", **given)


def test_tests_come_from_the_checkout_and_all_other_code_from_the_build(kit):
    save(CHECKOUT)
    finding = kit("kit")
    assert kinds(finding) == EXPECTED
    assert finding.regressions[0].signature.frames[-1].file == "<repro>"
    assert "has no attribute 'double'" in finding.new_tests[1].reason
    assert "3 files ran in forks" in finding.notes[-3]
    assert "The checkout's copy of its code was left out of every run" in finding.notes[-2]
    assert finding.notes[-1].endswith("which neither build ships, came from the checkout: kit/src/test_helpers.py.")


@pytest.mark.long
@pytest.mark.parametrize("mode", ["prepend", "append", "importlib"])
@pytest.mark.parametrize("top", ["", "src/"])
def test_every_import_mode_and_layout_in_cold_runs(kit, mode, top):
    files = {(top + name if name.startswith("kit") else name): text for name, text in CHECKOUT.items()}
    files["pyproject.toml"] += f"\naddopts = '--import-mode={mode}'\npythonpath = ['{top or '.'}']"
    save(files)
    assert kinds(kit(f"{top}kit", cold=True)) == {top + name: kind for name, kind in EXPECTED.items()}


@pytest.mark.long
def test_a_module_that_the_candidate_forgot_to_ship_is_not_taken_from_the_checkout(kit):
    save(CHECKOUT | {"kit/src/fresh/__init__.py": "VALUE = 1"})
    (entry,) = kit("kit/src/fresh", baseline="1.1", candidate="1.0").regressions
    assert entry.signature.message == "No module named 'kit.src.fresh'"


@pytest.mark.long
def test_a_package_that_is_imported_by_another_name(tester):
    tester.index.publish("tool-chest", "1.0", files=OLD)
    tester.index.publish("tool-chest", "1.1", files=NEW, day=3)
    save(CHECKOUT | {"pyproject.toml": "[project]\nname = 'Tool_Chest'"})
    assert kinds(qualify_tests(tester, "kit", package="tool-chest")) == EXPECTED


@pytest.mark.long
def test_a_run_that_imported_another_copy_of_the_package_gives_no_answer(kit):
    conftest = """
import pathlib, sys
pathlib.Path("other/kit/src").mkdir(parents=True)
pathlib.Path("other/kit/__init__.py").touch()
pathlib.Path("other/kit/src/sums.py").write_text("add = lambda a, b: a + b")
sys.path.insert(0, str(pathlib.Path("other").resolve()))
import kit
"""
    save(ONE_TEST | {"conftest.py": conftest})
    finding = kit("kit")
    assert finding.exit_status == 3
    assert "the package was imported from <run>/work/other/kit/__init__.py" in finding.untested[0].reason


@pytest.mark.long
def test_the_baselines_tests_come_from_its_tag_and_a_run_can_be_repeated(kit, tester, monkeypatch):
    repo = Repo(tester.folder / "clone")
    repo.commit("First", ONE_TEST, tag="v1.0")
    repo.commit("Drop the test", {"kit/sums_test.py": None})
    monkeypatch.chdir(repo.path)
    finding = kit("kit", tests_from="baseline")
    assert kinds(finding) == {"kit/sums_test.py::test_old": "regressions"}
    assert any(note.startswith("The tests are those of v1.0 (") for note in finding.notes)
    run, tester.folder = finding.runs[finding.regressions[0].candidate], repo.path
    again = tester.type(*shlex.split(run.repeat)[1:], "--json").json["runs"][0]
    assert (again["lock"], again["signature"]["message"]) == (run.lock, run.signature.message)


def test_the_baselines_tests_come_from_its_sdist(kit):
    finding = kit("kit", tests_from="baseline")
    assert kinds(finding) == {"kit/sums_test.py::test_old": "regressions"}
    assert "The tests are those of kit-1.0.tar.gz." in finding.notes


@pytest.mark.parametrize(
    ("path", "source", "words"),
    [
        ("kit", "candidate", "kit 1.1 has no sdist"),
        ("tests", "1.0", "1.0 has no tests"),
        ("..", "1.0", "1.0 has no .."),
        ("kit", "nonsense", "is not a git revision here"),
        ("kit", "missing.tar.gz", "is not an sdist that can be read"),
        ("kit", "escapes.tar.gz", "names files outside its folder"),
    ],
)
def test_a_source_that_has_no_such_tests_is_refused(kit, path, source, words):
    Path("escapes.tar.gz").write_bytes(sdist_of({"../../escaped.py": ""}))
    with pytest.raises(InputError) as caught:
        kit(path, tests_from=source)
    assert words in caught.value.message
