"""`bisect`, `confirm` and `run` choose the bug in the same way, so a build gets one verdict from all three."""

import random

import pytest

import firstbad
from firstbad import InputError
from users import BAD, GOOD, OTHER

pytestmark = pytest.mark.shared_environments

RELEASES = {
    "good": GOOD,
    "bug": BAD,
    "other bug": OTHER,
    "forgotten dependency": "import helper\n" + GOOD,
    "routine slip": "import pkg_resources\n" + GOOD,
    "bug behind a slip": "import pkg_resources\n" + BAD,
    "wrong output": "def work():\n    return 2\n",
    "other output": "def work():\n    return 3\n",
    "skipped": "raise SystemExit(125)\n",
}
PRINTING = "import demo\n\nprint('made', demo.work())\n"
FAILING = {"bug", "other bug", "bug behind a slip"}
STATUSES = {"good": ("fixed", 0), "bad": ("not-fixed", 1), "unknown": ("inconclusive", 125)}


def publish(index, kinds):
    index.publish("helper", "1")
    index.publish("setuptools", "1", files={"pkg_resources.py": ""})
    index.history("demo", [RELEASES[kind] for kind in kinds])


def true_verdict(kind, reported):
    if kind == reported or {kind, reported} == {"bug", "bug behind a slip"}:
        return "bad"
    is_third_output = reported == "wrong output" and kind == "other output"
    return "unknown" if kind in FAILING or kind == "skipped" or is_third_output else "good"


def verdict_and_lock(finding, build):
    return {(run.verdict, run.lock) for run in finding.runs if run.build == build and run.purpose == "test"}


@pytest.mark.parametrize(
    ("seed", "reported"),
    [
        (0, "bug"),
        (5, "bug behind a slip"),
        (2, "forgotten dependency"),
        (7, "wrong output"),
        pytest.param(4, "bug", marks=pytest.mark.long),
        pytest.param(1, "bug behind a slip", marks=pytest.mark.long),
        pytest.param(6, "forgotten dependency", marks=pytest.mark.long),
        pytest.param(3, "wrong output", marks=pytest.mark.long),
    ],
)
@pytest.mark.long_after(2)
def test_one_trial_gets_one_verdict(user, index, seed, reported):
    chance = random.Random(seed)
    kinds = [reported, *chance.sample(sorted(RELEASES), 4)]
    chance.shuffle(kinds)
    kinds.insert(0, "good")
    publish(index, kinds)
    bad = f"1.{kinds.index(reported)}"
    in_script = seed >= 4
    script = user.script(PRINTING, settings=f'bad = "{bad}"' if in_script else "")
    options = user.options(quick=True, **{} if in_script else {"bad": bad})
    bisected = firstbad.bisect(script, options)
    assert bisected.exit_status == 0
    for number, kind in enumerate(kinds):
        on, verdict = f"1.{number}", true_verdict(kind, reported)
        confirmed, ran = firstbad.confirm(script, on, options), firstbad.run(script, on, options)
        assert (confirmed.status, ran.exit_status) == STATUSES[verdict], (kinds, on)
        assert verdict_and_lock(confirmed, on) == verdict_and_lock(ran, on) == {(verdict, ran.runs[0].lock)}
        assert verdict_and_lock(bisected, on) <= verdict_and_lock(ran, on)


@pytest.mark.parametrize("kind", ["good", "routine slip"])
def test_a_build_that_shows_no_bug_shows_none_to_any_command(user, index, kind):
    publish(index, ["good", kind, "good"])
    script, options = user.script(PRINTING), user.options(bad="1.1", quick=True)
    bisected, confirmed = firstbad.bisect(script, options), firstbad.confirm(script, "1.2", options)
    assert (bisected.exit_status, confirmed.status) == (3, "not-reproduced")
    for finding in (bisected, confirmed):
        assert any("pass --no-repair" in note for note in finding.notes) == (kind == "routine slip")
    with pytest.raises(InputError, match=r"does not fail on --bad 1\.1"):
        firstbad.run(script, "1.2", options)


def test_a_routine_slip_is_the_bug_only_if_repairs_are_off(user, index):
    publish(index, ["good", "routine slip"])
    finding = user.bisect(quick=True)
    assert (finding.exit_status, finding.first_bad) == (3, None)
    assert "No module named 'pkg_resources'. If that is the bug, pass --no-repair." in finding.notes[-1]
    assert user.bisect(quick=True, repair=False).first_bad == "1.1"


def test_an_output_that_merely_changed_is_no_fix(user, index):
    publish(index, ["wrong output", "good"])
    script = user.script(PRINTING)
    changed = firstbad.confirm(script, "1.1", user.options(bad="1.0"))
    assert (changed.status, changed.exit_status) == ("inconclusive", 3)
    assert "prints 'made 2' in place of 'made 1'); on demo 1.1 the output changed" in changed.summary
    assert user.type("confirm", script, "--bad", "1.0", "--good", "1.1", "--on", "1.1").status == 0


def test_run_goes_on_where_the_scripts_own_bad_build_shows_nothing(user, index):
    publish(index, ["good", "bug"])
    finding = firstbad.run(user.script(settings='bad = "1.0"'), "1.1", user.options())
    assert finding.exit_status == 1
    assert "every failure counts" in finding.notes[0]


def test_the_report_of_a_run_is_about_its_own_build(user, index):
    publish(index, ["bug", "good"])
    report = firstbad.render(firstbad.run(user.script(), "1.1", user.options(bad="1.0")), "text")
    assert "demo 1.1\nOutcome:" in report
    assert "melted" not in report
