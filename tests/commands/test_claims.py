"""An answer claims only what its runs show, also with --quick and when the time runs out."""

import itertools
from collections import defaultdict

import pytest

import firstbad
from indexes import Reply
from users import BAD, GOOD, edges, report_of

pytestmark = pytest.mark.shared_environments

RETURNING = [GOOD] * 2 + [BAD] * 3 + [GOOD] * 15 + [BAD] * 4
ENDLESS = "import time\ndef work():\n    time.sleep(1000)\n"
RENAMED = "def labour():\n    return 1\n"
CATCHING = "import demo\ntry:\n    demo.work()\nexcept Exception as error:\n    {}\n"


def write_report(user, text):
    (user.folder / "bug.md").write_text(text)
    return "bug.md"


def triage(user, text, **given):
    return firstbad.triage([write_report(user, text)], user.options(package="demo", quick=True, **given))


@pytest.mark.long
def test_a_quick_search_finds_the_passes_between_two_stretches(user, index):
    index.history("demo", RETURNING)
    answer = "demo is good in 1.1, bad from 1.2 to 1.4, fixed in 1.5; it came back "
    finding = triage(user, report_of(version="1.3"))
    assert finding.summary.startswith(answer)
    assert (finding.issues[0].status, finding.issues[0].passes_on) == ("regression", "1.19")
    finding = user.bisect("bug.md", quick=True, fresh=True)
    assert finding.summary.startswith(answer)
    assert "Until there is a fix, use demo 1.19." in firstbad.render(finding)


@pytest.mark.parametrize(
    ("count", "span"),
    [(3, "bad in 1.1 and 1.3 (the 1 between them was not run)"), (6, "bad from 1.1 to 1.6 (of these 6, ")],
)
def test_the_headline_counts_the_releases_that_were_not_run(user, index, count, span):
    index.history("demo", [GOOD, *[BAD] * count])
    if count > 3:
        firstbad.run(user.script(), "1.3", user.options())
    assert span in user.bisect(quick=True, good="1.0", bad="1.1").summary


def test_a_fix_says_that_the_newest_release_was_not_run(user, index):
    index.history("demo", [BAD, GOOD, BAD])
    assert user.bisect(range="<1.2").summary.endswith("fixed in 1.1; the newest release, 1.2, was not run.")
    confirmed = firstbad.confirm("repro.py", "1.1", user.options(bad="1.0"))
    assert confirmed.summary.endswith("The newest release, 1.2, was not run.")
    assert triage(user, report_of(version="1.0"), range="<1.2").issues[0].status == "regression"


def test_a_triage_that_runs_out_of_time_keeps_the_edge_that_it_found(user, index):
    index.history("demo", [ENDLESS, BAD, GOOD, GOOD])
    triage(user, report_of(), range=">=1.1")  # so that only the endless run is left to make
    [issue] = triage(user, report_of(), time_limit=5).issues
    assert (issue.status, edges(issue), issue.passes_on) == ("fixed", (None, None, "1.1", "1.2"), "1.2")
    assert "where it came is not known" in issue.summary


@pytest.mark.parametrize(("newest_has_it", "status"), [(True, "still-broken"), (False, "fixed")])
def test_a_bug_that_its_report_calls_intermittent(user, index, newest_has_it, status):
    turns = defaultdict(lambda: itertools.cycle(b"00011"))
    index.fault = lambda path, reply: Reply(200, bytes([next(turns[path])])) if "/dice/" in path else reply
    flaky = (
        "from urllib.request import urlopen\ndef work():\n"
        "    if urlopen('{}/dice/{}').read() == b'1':\n        raise ValueError('the widget melted')\n"
    )
    index.history("demo", [flaky.format(index.base, 0), flaky.format(index.base, 1) if newest_has_it else GOOD])
    finding = triage(user, report_of(version="1.0") + "\nIt happens in two runs of five.\n", network=True)
    assert finding.issues[0].status == status
    assert "flaky, failing" in finding.summary


@pytest.mark.parametrize("handler", ["print(repr(error))", "print(error)", "import traceback; traceback.print_exc()"])
@pytest.mark.long_after(1)
def test_another_error_that_the_script_catches_is_no_fix(user, index, handler):
    index.history("demo", [GOOD, BAD, RENAMED, "def work():\n    raise KeyError('gone')\n"])
    script = user.script(CATCHING.format(handler))
    finding = user.bisect(script, expect="melted")
    assert edges(finding) == ("1.0", "1.1", "1.1", None)
    assert "1.2 fails in another way" in finding.summary
    assert firstbad.confirm(script, "1.3", user.options(bad="1.1", expect="melted")).status == "inconclusive"
    assert firstbad.run(script, "1.2", user.options(expect="melted")).exit_status == 125


def test_a_report_whose_script_catches_its_error(user, index):
    index.history("demo", [GOOD, BAD, RENAMED])
    code = CATCHING.format("print(type(error).__name__ + ':', error)")
    [issue] = triage(
        user, f"demo version: 1.1\n\n```python\n{code}```\n\n```\nValueError: the widget melted\n```\n"
    ).issues
    assert (issue.status, issue.first_fixed) == ("inconclusive", None)


def test_a_fix_may_be_that_the_script_now_catches_an_error(user, index):
    index.history("demo", [GOOD, BAD])
    code = CATCHING.format("print(repr(error))") + "else:\n    print('accepted')\n"
    assert user.bisect(user.script(code), expect="accepted").first_fixed == "1.1"


@pytest.mark.parametrize(("value", "status"), [(None, "inconclusive"), (42, "fixed")])
def test_an_error_is_fixed_only_by_the_output_that_the_report_expects(user, index, value, status):
    index.history("demo", [BAD, BAD, f"def work():\n    return {value}\n"])
    report = report_of("import demo\nprint('result:', demo.work())") + "\nI expected `42`.\n"
    assert triage(user, report).issues[0].status == status
    finding = user.bisect("bug.md", quick=True)
    assert (finding.first_fixed, finding.merely_changed) == ("1.2", value is None)
    assert ("1.2 prints `result: None`, and the report expects `42`" in finding.summary) == (value is None)


def test_an_output_that_no_build_shows_to_be_right_has_only_changed(user, index):
    index.history("demo", ["answer = 'wrong'", "answer = None"])
    finding = user.bisect(user.script("import demo\nprint(demo.answer)"), bad="1.0")
    assert (finding.merely_changed, "fixed" in finding.summary) == (True, False)


@pytest.mark.parametrize(
    ("history", "found"),
    [
        ([GOOD, BAD, BAD], ("1.0", "1.1", "1.2", None)),
        ([GOOD, BAD, GOOD, GOOD], ("1.0", "1.1", "1.1", "1.2")),
        ([GOOD, GOOD], ("1.1", "1.2", "1.3", None)),
    ],
    ids=["until the removal", "fixed before it", "no other bug"],
)
def test_a_removed_module_is_the_bug_only_if_there_is_no_other(user, index, history, found):
    for number, code in enumerate([*history, None, None]):
        files = {"demo/__init__.py": ""} | ({"demo/legacy.py": code} if code else {})
        index.publish("demo", f"1.{number}", files=files, day=3 * number)
    finding = user.bisect(user.script("from demo.legacy import work\n\nwork()\n"), quick=True)
    assert edges(finding) == found
    assert ("demo.legacy.work was removed" in finding.summary) == (BAD in history)


WAITS = "def work(seconds):\n    if seconds < {}:\n        raise ValueError('the widget melted')\n"
IN_MILLIS = (
    "def work(millis=None, seconds=None):\n    if seconds is not None:\n"
    "        raise TypeError('`work(seconds=..)` has been deprecated. Use `work(millis=..)` instead.')\n"
    "    if millis < 1000:\n        raise ValueError('the widget melted')\n"
)


def test_a_port_that_may_cause_the_error_is_doubted(user, index):
    index.history("demo", [WAITS.format(1), WAITS.format(10), WAITS.format(1), WAITS.format(1), IN_MILLIS])
    script = user.script("import demo\ndemo.work(seconds=5)\n")
    finding = user.bisect(script, bad="1.1")
    assert "it may have come back in 1.4 (which is doubtful" in finding.summary
    assert [each.doubtful for each in finding.stretches] == [[], ["first_bad"]]
    assert firstbad.confirm(script, "1.4", user.options(bad="1.1")).status == "inconclusive"
    assert triage(user, report_of("import demo\ndemo.work(seconds=5)")).issues[0].status == "inconclusive"


def test_a_search_that_starts_on_a_ported_release_finds_the_fix_just_before_it(user, index):
    index.history("demo", [WAITS.format(limit) for limit in (1, 10, 10, 10, 10, 10, 1)] + [IN_MILLIS])
    finding = user.bisect(user.script("import demo\ndemo.work(seconds=5)\n"), expect="melted", quick=True)
    assert [edges(each) for each in finding.stretches] == [("1.0", "1.1", "1.5", "1.6"), ("1.6", "1.7", "1.7", None)]
    assert finding.stretches[1].doubtful == ["first_bad"]


def test_a_deprecation_error_that_is_the_bug_can_lie_behind_a_port(user, index):
    refuses = "    raise ValueError('use_gpu has been deprecated. Use device instead.')\n"
    in_millis = (
        "def work(millis=None, seconds=None):\n    if seconds is not None:\n"
        "        raise TypeError('`work(seconds=..)` has been deprecated. Use `work(millis=..)` instead.')\n"
    )
    index.history("demo", ["def work(seconds):\n    pass\n", in_millis, in_millis + refuses])
    finding = user.bisect(user.script("import demo\ndemo.work(seconds=5)\n"), expect="use_gpu has", quick=True)
    assert edges(finding) == ("1.1", "1.2", "1.2", None)


@pytest.mark.long
def test_a_triage_that_runs_out_of_time_does_not_take_a_failing_port_for_the_bug(user, index):
    endless = "import time\ndef work(seconds):\n    time.sleep(1000)\n"
    index.history("demo", [endless, WAITS.format(10), WAITS.format(1), IN_MILLIS])
    report = report_of("import demo\ndemo.work(seconds=5)")
    triage(user, report, range=">=1.1")  # so that only the endless run is left to make
    [issue] = triage(user, report, time_limit=5).issues
    assert "it is fixed in 1.2" in issue.summary
    assert "a port of the script fails in 1.3" in issue.summary
