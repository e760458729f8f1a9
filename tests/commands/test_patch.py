"""The patch across an edge, found in complete bisections."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

import firstbad
from firstbad.model.errors import MachineError
from firstbad.sandbox.sandbox import Sandbox
from repositories import Repo
from users import BAD, CALL, GOOD

pytestmark = pytest.mark.shared_environments

BROKEN = """\
def log():
    return "old"


def work():
    log()
    size = 0
    step = 1
    return 10 // size
"""
FIXED = """\
from .limits import least


def log():
    return "new"


def work():
    log()
    size = least()
    step = 1
    return 10 // size + 0
"""
LIMITS = "def least():\n    return 1\n"


def changed_lines(patch):
    return [line for line in patch.diff.splitlines() if line[0] in "+-" and line[1:].strip() and line[1] != line[0]]


def test_the_fix_is_cut_down_written_and_shown_with_its_pull_request(user, index, tmp_path):
    versions = [BROKEN.replace("size = 0", "size = 0 * 2"), f"# old\n{BROKEN}", BROKEN]
    for day, code in enumerate(versions):
        index.publish("demo", f"1.{day}", code, day=day)
    index.publish("demo", "1.3", files={"demo/__init__.py": FIXED, "demo/limits.py": LIMITS}, day=5)
    repo = Repo(tmp_path / "repo")
    repo.commit("Release", {"demo/__init__.py": BROKEN}, tag="v1.2")
    sha = repo.commit("Never <b>divide</b> by zero (#41)", {"demo/__init__.py": FIXED, "demo/limits.py": LIMITS})
    repo.commit("Release", tag="v1.3")
    done = user.type("bisect", user.script(), "--patch", "fix.patch", "--repository", repo.path, "--results", "out")
    finding = firstbad.load(str(tmp_path / "out" / "repro.bisect.json"))

    [patch] = finding.patches
    assert (patch.edge, patch.applies_to, finding.suspects) == ("fix", "1.2", [])
    assert patch.functions == ["demo/__init__.py:work", "demo/limits.py:<module>"]
    assert changed_lines(patch)[:3] == ["+from .limits import least", "-    size = 0", "+    size = least()"]
    assert [(each.sha, each.pull) for each in patch.commits] == [(sha, 41)]
    assert (patch.does_not_apply_to, patch.also_works_on) == (["1.0"], ["1.1"])
    proof = finding.runs[patch.proof]
    assert (proof.build, proof.purpose, proof.verdict) == ("1.2", "patch", "good")
    assert proof.replaced_files == ["demo/__init__.py", "demo/limits.py"]
    junit = "".join(ElementTree.fromstring(firstbad.render(finding, "junit")).itertext())
    for text in (done.stdout, junit, firstbad.render(finding, "markdown"), firstbad.render(finding, "html")):
        assert all(part in text for part in ("size = least()", "41", "only against this script"))
    assert "<b>divide" not in firstbad.render(finding, "html")

    site = tmp_path / "site"
    (site / "demo").mkdir(parents=True)
    (site / "demo" / "__init__.py").write_text(BROKEN)
    subprocess.run(["patch", "-p1", "-i", tmp_path / "fix.patch"], cwd=site, check=True)
    subprocess.run([sys.executable, "-c", CALL], cwd=site, check=True)
    assert user.run(CALL, on="1.2", fresh=True).outcome == "fail"  # the environment is as it was


def test_a_break_with_no_fix_is_undone_and_tried_on_later_releases(user, index, tmp_path):
    padding = "\n" * 5
    second_bug = "def more():\n    raise ValueError('the widget melted')\nmore()\n"
    index.history("demo", [GOOD + padding, BAD + padding, f"{BAD}{padding}new = 1\n", BAD + padding + second_bug])
    finding = firstbad.bisect(user.script(), user.options(expect="melted"), patch=tmp_path / "undo.patch")
    [patch] = finding.patches
    assert (patch.edge, patch.applies_to, patch.also_works_on, patch.does_not_work_on) == (
        "break",
        "1.1",
        ["1.2"],
        ["1.3"],
    )
    assert (tmp_path / "undo.patch").read_text().startswith("# For demo 1.1, 1.2: the break in 1.1, undone.\n")


@pytest.mark.parametrize(
    "kind", ["bubblewrap", "landlock", *(pytest.param(each, marks=pytest.mark.long) for each in ("unshare", "none"))]
)
def test_child_processes_and_readers_of_source_see_the_patch_in_every_sandbox(user, index, kind):
    try:
        _ = Sandbox(kind).kind
    except MachineError:
        pytest.skip(f"the {kind} sandbox does not work here")
    for day, code in enumerate([BAD, GOOD.replace("1", "None")]):
        entry = {f"demo-1.{day}.dist-info/entry_points.txt": "[console_scripts]\ndemo = demo:work\n"}
        index.publish("demo", f"1.{day}", files={"demo/__init__.py": code, **entry}, day=day)
    code = """\
        import demo, inspect, subprocess, sys
        statuses = [subprocess.call(each) for each in (["demo"], [sys.executable, "-IBc", "import demo; demo.work()"])]
        assert statuses == [0, 0] and "melted" not in inspect.getsource(demo)
    """
    [patch] = user.bisect(user.script(code), sandbox=kind).patches
    assert patch.functions == ["demo/__init__.py:work"]


def test_deleting_a_check_is_not_the_fix_if_the_good_release_would_pass_it(user, index):
    bad = "def size():\n    return 0\ndef work():\n    found = size()\n    assert found, 'empty'\n    return found\n"
    index.history("demo", [bad, "def size():\n    return 1\ndef work():\n    found = size()\n    return found\n"])
    assert user.bisect().patches[0].functions == ["demo/__init__.py:size"]


@pytest.mark.long
def test_deleting_a_check_is_the_fix_if_the_check_was_the_bug(user, index):
    index.history("demo", ["def work():\n    assert 0, 'too strict'\n    return 1\n", GOOD])
    assert changed_lines(user.bisect().patches[0]) == ["-    assert 0, 'too strict'"]


def test_a_change_that_keeps_the_script_from_its_check_is_not_the_fix(user, index):
    bad = "def work():\n    return 0\ndef wanted():\n    return [1]\ndef cases():\n    return list(wanted())\n"
    good = "def work():\n    return 1\ndef wanted():\n    return []\ndef cases():\n    return [1, *wanted()]\n"
    index.history("demo", [bad, good])
    script = user.script("import demo\nfor _ in demo.cases():\n    assert demo.work(), 'wanted wanted'\n")
    assert user.bisect(script).patches[0].functions == ["demo/__init__.py:work"]


def test_a_cause_in_compiled_code_is_proved_and_no_file_is_written(user, index, tmp_path):
    code = "def work():\n    assert open(__file__[:-11] + 'core.so').read() == 'right', {!r}\n"
    for day, library in enumerate(["wrong", "right"]):
        files = {"demo/__init__.py": code.format("melted" + "!" * day), "demo/core.so": library}
        index.publish("demo", f"1.{day}", files=files, day=day)
    finding = firstbad.bisect(user.script(), user.options(), patch=tmp_path / "fix.patch")
    assert [(each.edge, each.reason) for each in finding.missing_patches] == [("fix", "compiled")]
    assert "1.0 is still bad with all the Python files of 1.1" in firstbad.render(finding, "text")
    assert (finding.patches, finding.suspects, (tmp_path / "fix.patch").exists()) == ([], [], False)
    assert "was not written" in " ".join(finding.notes)


def test_compiled_code_is_not_blamed_where_the_fix_also_requires_a_newer_dependency(user, index):
    for day in (0, 1):
        index.publish("helper", f"1.{day}", f"is_mended = {day}", day=3 * day)
        files = {"demo/__init__.py": f"from helper import *\nnew = {day}\n", "demo/core.so": str(day)}
        index.publish("demo", f"1.{day}", files=files, requires=[f"helper==1.{day}"], day=3 * day)
    [missing] = user.bisect(user.script("import demo\nassert demo.is_mended")).missing_patches
    assert (missing.reason != "compiled", "helper" in missing.explanation) == (True, True)


def test_suspects_stay_as_guesses_where_nothing_is_proved(user, index):
    code = "def work():\n    assert open(__file__[:-11] + 'table.bin').read() == 'right', {!r}\n"
    for day, table in enumerate(["wrong", "right"]):
        files = {"demo/__init__.py": code.format("melted" + "!" * day), "demo/table.bin": table}
        index.publish("demo", f"1.{day}", files=files, day=day)
    finding = user.bisect()
    assert [each.reason for each in finding.missing_patches] == ["not-found"]
    assert [(each.function, each.reason) for each in finding.suspects] == [("work", "raises the error")]
    assert "Suspects for the fix (guesses)" in firstbad.render(finding, "text")


@pytest.mark.long
def test_a_fix_in_a_data_file_or_in_code_that_runs_on_import_is_found(user, index):
    code = "from . import table\ndef work():\n    assert table.rows + open(__file__[:-11] + 'a.txt').read() == 'bb'\n"
    for day, letter in enumerate("ab"):
        table = f"def make():\n    return {letter!r}\ndef other():\n    return {day}\nrows = make()\n"
        index.publish(
            "demo", f"1.{day}", files={"demo/__init__.py": code, "demo/table.py": table, "demo/a.txt": letter}, day=day
        )
    assert sorted(user.bisect().patches[0].functions) == ["demo/a.txt:<module>", "demo/table.py:make"]


@pytest.mark.long
def test_a_fix_in_a_package_that_became_a_module_is_made_in_the_old_place(user, index):
    for day, (path, code) in enumerate([("demo/core/__init__.py", BAD), ("demo/core.py", GOOD)]):
        files = {"demo/__init__.py": "from demo.core import work\n", path: f"{code}one = 1\ntwo = 2\n"}
        index.publish("demo", f"1.{day}", files=files, day=day)
    assert user.bisect().patches[0].functions == ["demo/core/__init__.py:work"]


@pytest.mark.parametrize(
    ("broken", "fixed", "functions"),
    [
        (BROKEN, FIXED.replace(".limits", "demo.limits"), ["demo_core/tools.py:work", "demo_core/limits.py:<module>"]),
        ("def work():\n    assert 0\n    return 1\n", "def work():\n    return 1\n", ["demo_core/tools.py:work"]),
    ],
    ids=["with a new module", "by deleting a check"],
)
def test_a_fix_is_carried_back_into_a_folder_that_the_package_has_since_left(user, index, broken, fixed, functions):
    forwards = "import demo_core\n__path__ = demo_core.__path__\nfrom demo.tools import work\n"
    old = {"demo/__init__.py": forwards, "demo_core/__init__.py": "", "demo_core/tools.py": broken}
    new = {"demo/__init__.py": "from demo.tools import work\n", "demo/limits.py": LIMITS, "demo/tools.py": fixed}
    for day, (files, top) in enumerate([(old, "demo_core"), (new, "demo")]):
        index.publish("demo", f"1.{day}", files=files | {f"{top}/spare.py": "SPARE = 1\n"}, day=day)
    assert user.bisect().patches[0].functions == functions


def test_a_change_that_only_logs_another_warning_is_not_the_fix(user, index):
    warns = (
        "import logging\ndef reason():\n    return {!r}\ndef work():\n    if {}:\n        logging.warning(reason())\n"
    )
    index.history("demo", [warns.format("Polisher could not start", True), warns.format("No power", False)])
    quote = "It gives a warning:\n```\nWARNING:root:Polisher could not start\n```"
    text = f"# Polisher has no reason to fail\n\ndemo version: 1.0\n\n```python\n{CALL}\n```\n{quote}"
    (user.folder / "report.md").write_text(text)
    assert user.bisect("report.md", package="demo").patches[0].functions == ["demo/__init__.py:work"]


def test_a_change_that_breaks_a_step_which_is_then_skipped_is_not_the_fix(user, index):
    code = (
        "import logging\ndef prepare():\n    return {}\ndef size():\n    return {}\ndef work():\n    try:\n"
        "        prepare()\n    except AttributeError:\n        return logging.warning('We could not prepare')\n"
        "    return 1 // size()\n"
    )
    calls_a_new_method = "getattr(logging, 'is_' + 'ready')"
    index.history(
        "demo", [code.format(0, 0), code.format(calls_a_new_method, 1) + "logging.__dict__.update(is_ready=1)"]
    )
    script = user.script("import demo\nprepare = demo.work()")
    assert user.bisect(script).patches[0].functions == ["demo/__init__.py:size"]


def test_the_repository_is_found_in_the_package_s_own_metadata(user, index, tmp_path, monkeypatch):
    repo = Repo(tmp_path / "repo")
    for day, code in enumerate([BAD, GOOD]):
        sha = repo.commit(f"Change (#{day})", {"demo/__init__.py": code}, tag=f"1.{day}")
        bundled = {"demo/bundled/other-1.dist-info/METADATA": "Home-page: https://github.com/them/other\n"}
        # The helper writes each requirement as a line of the metadata.
        link = "helper\nProject-URL: Source, https://github.com/us/demo"
        index.publish("demo", f"1.{day}", files={"demo/__init__.py": code, **bundled}, requires=[link], day=day)
    index.publish("helper", "1.0")
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{repo.path.as_uri()}.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", "https://github.com/us/demo")
    [commit] = user.bisect().patches[0].commits
    assert (commit.sha, commit.url) == (sha, "https://github.com/us/demo/pull/1")
    unreachable = user.bisect(repository=(tmp_path / "gone").as_uri())
    assert (unreachable.exit_status, unreachable.patches[0].commits) == (0, [])
    assert "git cannot fetch" in " ".join(unreachable.notes)


def test_the_patch_gives_the_good_output_where_it_can_but_takes_in_nothing_unrelated(user, index):
    bad = "def size():\n    return 0\ndef work():\n    a = 1 // size()\n    b = 0\n    return a, 'unfinished'\n"
    good = bad.replace("1 // size()", "1").replace("'unfinished'", "b")
    for day, code in enumerate([bad, good]):
        index.publish("demo", f"1.{day}", files={"demo/__init__.py": code, "demo/sign.py": f"sign = {day}\n"}, day=day)
    [patch] = user.bisect(user.script("import demo\nprint(demo.work())")).patches
    assert changed_lines(patch)[1::2] == ["+    a = 1", "+    return a, b"]
    finding = user.bisect(user.script("import demo.sign\ndemo.work()\nprint(demo.sign.sign)"))
    assert finding.patches[0].functions == ["demo/__init__.py:work"]
    assert "prints something that neither 1.0 nor 1.1 does" in " ".join(finding.notes)


def test_triage_marks_reports_with_one_proved_cause_as_duplicates(user, index, tmp_path):
    users = "def first():\n    return 1 // size()\ndef second():\n    return [][size() - 1] if not size() else 0\n"
    index.history("demo", [f"def size():\n    return {size}\n{users}" for size in (0, 1)])
    errors = {
        "first": "ZeroDivisionError: integer division or modulo by zero",
        "second": "IndexError: list index out of range",
    }
    for name, error in errors.items():
        text = f"demo version: 1.0\n\n```python\nimport demo\ndemo.{name}()\n```\n\n```\n{error}\n```\n"
        (tmp_path / f"{name}.md").write_text(text)
    finding = firstbad.triage([tmp_path / f"{name}.md" for name in errors], user.options(package="demo"))
    assert [(each.group, each.patches[0].functions) for each in finding.issues] == [(0, ["demo/__init__.py:size"])] * 2
    assert all(each.patches[0].proof in each.runs for each in finding.issues)
    assert {finding.runs[each.patches[0].proof].purpose for each in finding.issues} == {"patch"}
    assert all("+    return 1" in comment for comment in finding.comment_files().values())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--patch", "x.patch", "--quick"], "--quick skips the search"),
        (["--patch", "repro.py"], "repro.py"),
        (["--repository", "nowhere"], "nowhere is not a git repository"),
    ],
)
def test_bad_input_is_refused_before_any_run(user, index, flags, message):
    index.history("demo", [BAD, GOOD])
    done = user.type("bisect", user.script(), *flags)
    assert (done.status, message in done.stderr, index.downloads()) == (2, True, [])
