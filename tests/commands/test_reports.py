"""Bug reports, given to the commands as they were written."""

import shlex
from datetime import timedelta

import pytest

import firstbad
from indexes import START, sdist
from users import BAD, GOOD, OTHER, edges

pytestmark = pytest.mark.shared_environments

TRACEBACK = "```\nTraceback (most recent call last):\n  ...\nValueError: the widget melted\n```\n"
CALL = "```python\nimport demo\n\ndemo.work()\n```\n"
PRINT = "```python\nimport demo\n\nprint(demo.work())\n```\n"


def returning(*values):
    return [f"def work():\n    return {value!r}\n" for value in values]


def bisect(user, text, **given):
    (user.folder / "report.md").write_text(text)
    return user.bisect("report.md", **{"quick": True} | given)


def probed(finding):
    return [run.build for run in finding.runs if run.purpose == "test"]


def test_the_search_begins_at_the_day_of_filing_and_leaves_old_failures_alone(user, index):
    index.history("demo", [BAD, OTHER, GOOD, GOOD, GOOD, BAD, GOOD, GOOD, BAD])
    finding = bisect(user, CALL + TRACEBACK, filed=START.date() + timedelta(days=16))
    assert (edges(finding), probed(finding)) == (("1.4", "1.5", "1.5", "1.6"), ["1.5", "1.6", "1.4", "1.8", "1.7"])


@pytest.mark.parametrize("version", ["1.2.dev0", "1.1"])
def test_the_bug_is_looked_for_beside_the_version_that_is_named(user, index, version):
    index.history("demo", [GOOD, GOOD, BAD, GOOD])
    finding = bisect(user, f"{CALL}{TRACEBACK}demo version: {version}")
    assert edges(finding) == ("1.1", "1.2", "1.2", "1.3")
    assert "first seen on 1.2" in " ".join(finding.notes)


def test_another_failure_is_never_taken_for_the_reported_one(user, index):
    index.history("demo", [GOOD, OTHER, OTHER, GOOD])
    for text in (CALL + TRACEBACK, PRINT + "It prints `2`.", CALL + "The picture is upside down."):
        finding = bisect(user, f"{text}\n\ndemo version: 1.2")
        assert (finding.exit_status, edges(finding)) == (3, (None,) * 4)
        assert "fails with TypeError: an unrelated slip" in finding.summary


def test_one_statement_is_followed_through_changes_of_printing(user, index):
    codes = returning({"a": 1, "b": 2}, {"a": 1, "b": 0}, {"b": 0, "a": 1}, {"b": 2, "a": 1})
    index.history("demo", [f"{code}NAME = 'box {number}'\n" for number, code in enumerate(codes)])
    session = ">>> import demo\n>>> demo.NAME  # fine\n'box 1'\n>>> demo.work()\n{'a': 1, 'b': 0}"
    finding = bisect(user, f"```\n{session}\n```\nI would expect `{{'a': 1, 'b': 2}}`.\n\ndemo version: 1.1")
    assert (edges(finding), finding.merely_changed) == (("1.0", "1.1", "1.2", "1.3"), False)
    shown = [(each.differences[0].left, each.differences[0].right) for each in finding.changes]
    assert shown == [("{'a': 1, 'b': 2}", "{'a': 1, 'b': 0}"), ("{'b': 0, 'a': 1}", "{'b': 2, 'a': 1}")]
    assert "fixed in 1.3" in finding.summary


@pytest.mark.parametrize(("title", "changed_in"), [("Trailing whitespace in the label", "1.1"), ("Wrong label", "1.2")])
def test_spaces_count_where_the_title_blames_them(user, index, title, changed_in):
    index.history("demo", returning("box 1 \n  full", "box 1\n  full", "crate 1\n  full"))
    session = ">>> import demo\n>>> print(demo.work())\nbox 1 \n  full"
    assert bisect(user, f"# {title}\n\n```\n{session}\n```\n").first_fixed == changed_in


def test_like_statements_on_different_lines_are_followed_apart(user, index):
    index.history("demo", [f"def work(size):\n    return min(size, {most})\n" for most in (7, 9)])
    blocks = (
        f"```python\nimport demo\nsize = {size}\nprint(demo.work(size))\n```\ngives `{min(size, 7)}`\n"
        for size in (9, 1)
    )
    assert bisect(user, "".join(blocks) + "\ndemo version: 1.0").first_fixed == "1.1"


def test_only_the_expected_output_is_a_fix(user, index):
    index.history("demo", returning(7, 8, 9, 9))
    wished = bisect(user, PRINT + "This prints `7`, and it should say `9`.")
    assert (wished.first_fixed, wished.untested, wished.merely_changed) == ("1.2", ["1.1"], False)
    unsaid = bisect(user, PRINT + "This prints `7`.")
    assert (unsaid.first_fixed, unsaid.merely_changed, "fixed" in unsaid.summary) == ("1.1", True, False)
    assert "changed in 1.1; 1.1 prints `8` in place of `7`" in unsaid.summary
    assert firstbad.confirm("report.md", "1.2", user.options()).status == "inconclusive"


@pytest.mark.parametrize(
    "words", ["This prints `7`.", "It should print `9`.", "This prints `8`, and it should say `9`."]
)
def test_an_output_that_no_release_betters_or_gives_is_no_answer(user, index, words):
    index.history("demo", returning(7, 7, 7))
    assert bisect(user, PRINT + words).exit_status == 3


def test_a_mere_change_years_after_the_report_is_no_answer(user, index):
    for version, code, day in zip(("1.0", "1.1"), returning(7, 8), (-1000, 0), strict=True):
        index.publish("demo", version, code, day=day)
    finding = bisect(user, PRINT + "This prints `7`.", filed=START.date() - timedelta(days=990))
    assert (finding.exit_status, "only in 1.1, years after" in finding.summary) == (3, True)


def test_a_value_where_an_error_is_due(user, index):
    index.history("demo", [GOOD, GOOD, BAD])
    finding = bisect(user, "```\n>>> import demo\n>>> demo.work()\n1\n```\nThat should raise an error. demo 1.0")
    assert (finding.first_fixed, finding.merely_changed) == ("1.2", False)


def test_a_warning_that_a_script_would_hide(user, index):
    warns = "import warnings\ndef work():\n    warnings.warn('widget 7 is stale', DeprecationWarning)\n"
    index.history("demo", [GOOD, warns, GOOD])
    finding = bisect(user, CALL + "I get a warning:\n```\na.py:3: DeprecationWarning: widget 12 is stale\n```")
    assert edges(finding) == ("1.0", "1.1", "1.1", "1.2")


def test_a_hang(user, index):
    index.history("demo", ["import time\ndef work():\n    time.sleep(1000)\n", GOOD])
    assert bisect(user, CALL + "It never returns. demo version: 1.0", timeout=6).first_fixed == "1.1"


@pytest.mark.parametrize("is_sdist", [False, True])
def test_a_fragment_gets_its_names_from_the_reported_release(user, index, is_sdist):
    if is_sdist:
        index.upload("demo", *sdist("demo", "1.0", BAD))
    else:
        index.publish("demo", "1.0", files={"demo/__init__.py": "from .core import *", "demo/core.py": BAD})
    index.publish("demo", "1.1", GOOD, day=3)
    finding = bisect(user, f"It melts.\n\n```\n>>> work()\n```\n{TRACEBACK}\ndemo version: 1.0", package="demo")
    assert finding.first_fixed == "1.1"
    assert [(each.new, each.builds) for each in finding.rewrites] == [("from demo import work", ["1.0", "1.1"])]
    assert (finding.signature.frames[0].line, 'File "report.md", line 4' in finding.runs[0].traceback) == (4, True)
    with pytest.raises(firstbad.InputError, match="fragment"):
        user.bisect("report.md", package="demo", rewrite=False)


def test_the_reading_that_shows_the_bug_is_kept_and_can_be_repeated(user, index):
    index.history("demo", [BAD + "def rest(): pass", GOOD + "def rest(): pass"])
    decoy = "An example:\n```python\nimport demo\n\ndemo.rest()\ndemo.rest()\n```\n"
    finding = bisect(user, f"{CALL}{decoy}{TRACEBACK}demo version: 1.0")
    assert (finding.first_fixed, finding.script_text) == ("1.1", "import demo\n\ndemo.work()")
    assert [(run.purpose, run.verdict) for run in finding.runs[:2]] == [("reading", "unknown"), ("test", "bad")]
    assert [user.type(*shlex.split(run.repeat)[1:]).status for run in finding.runs] == [0, 1, 0]
    assert [firstbad.run("report.md", on, user.options()).exit_status for on in ("1.0", "1.1")] == [1, 0]
    assert firstbad.confirm("report.md", "1.1", user.options()).status == "fixed"


def test_an_imported_repro_gives_the_reports_answer(user, index):
    index.history("demo", returning(9, 7, 9))
    direct = bisect(user, PRINT + "This prints `7`, and it should say `9`.")
    firstbad.import_report("report.md", "mine.py", user.options())
    assert edges(user.bisect("mine.py", quick=True)) == edges(direct) == ("1.0", "1.1", "1.1", "1.2")
    assert [firstbad.run("mine.py", on, user.options()).exit_status for on in ("1.1", "1.2")] == [1, 0]


def test_a_modules_name_is_not_installed_as_a_distribution(user, index):
    for version, code, day in (("1.0", BAD, 0), ("1.1", GOOD, 3)):
        index.publish("demo", version, files={"demo/__init__.py": code, "extras/__init__.py": ""}, day=day)
    index.publish("extras", "1.0", "raise SystemExit('a stranger')")
    index.publish("myapp", "1.0", files={"other.py": ""})
    finding = bisect(user, CALL.replace("import demo", "import demo, extras") + TRACEBACK, package="demo")
    assert (finding.first_fixed, list(finding.runs[0].versions)) == ("1.1", ["demo"])
    with pytest.raises(firstbad.InputError, match="no package named myapp holds that"):
        bisect(user, CALL.replace("import demo", "import demo, myapp") + TRACEBACK, package="demo")


def test_ancient_sdists_are_not_built(user, index):
    index.upload("demo", *sdist("demo", "0.1", BAD), day=-4000)
    index.history("demo", [BAD, GOOD])
    finding = bisect(user, CALL + TRACEBACK)
    assert (finding.first_fixed, [path for path in index.downloads() if "0.1" in path]) == ("1.1", [])
    assert "Releases up to 0.1" in " ".join(finding.notes)
