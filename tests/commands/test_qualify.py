"""Whole qualifications, against an index on loopback."""

import json
from xml.etree import ElementTree

import pytest

import firstbad
from firstbad import InputError
from firstbad.commands.merge import merge
from indexes import Index, wheel
from qualifications import kinds, qualify
from users import BAD, GOOD, OTHER, User

pytestmark = pytest.mark.shared_environments

MELT, SLIP = "raise ValueError('the widget melted')", "raise TypeError('an unrelated slip')"


def module(**bodies):
    return "".join(f"def {name}():\n    {body}\n" for name, body in bodies.items())


def answer(finding):
    """A finding less the order of its runs, and all that depends on when they were made."""

    def follow(key, value):
        is_run = key in ("baseline", "candidate", "run") and isinstance(value, int)
        return finding.runs[value].model_dump(exclude={"seconds", "peak_memory", "cached"}) if is_run else value

    text = finding.model_dump_json(exclude={"runs", "created", "cost"})
    return json.loads(text, object_hook=lambda table: {key: follow(key, value) for key, value in table.items()})


@pytest.fixture(scope="module")
def _mixed(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("mixed"), Index())
    old = module(fine="pass", breaks="pass", slips="pass", mended=MELT, stuck=MELT, shifts=MELT)
    new = module(fine="pass", breaks=MELT, slips=SLIP, mended="pass", stuck=MELT, shifts=SLIP)
    user.index.history("demo", [old, new])
    for name in ("fine", "breaks", "slips", "mended", "stuck", "shifts"):
        user.script(f"import demo\ndemo.{name}()\n", name=f"suite/{name}.py")
    user.script("import demo\ndemo.breaks()\n", name="suite/twin.py")
    user.script("raise SystemExit(125)", name="suite/skips.py")
    user.script("def (", name="suite/unparsable.py")
    yield user
    user.index.close()


@pytest.fixture
def mixed(_mixed, monkeypatch):
    """A suite with a row of each kind. Tests share its cache, so only the first pays for the runs."""
    monkeypatch.chdir(_mixed.folder)
    return _mixed


def test_each_row_is_sorted_into_its_kind(mixed):
    finding = qualify(mixed)
    assert kinds(finding) == {
        **dict.fromkeys(["breaks.py", "slips.py", "twin.py"], "regressions"),
        **dict.fromkeys(["stuck.py", "shifts.py"], "still_failing"),
        **dict.fromkeys(["skips.py", "unparsable.py"], "untested"),
        "mended.py": "fixes",
        "fine.py": "passing",
    }
    assert finding.exit_status == 1
    assert finding.summary == (
        "demo 1.1 against 1.0 has 3 regressions (breaks.py, slips.py, twin.py), 1 fix, "
        "2 still failing (1 in a new way), 2 untested, 1 passing."
    )
    assert [entry.group for entry in finding.regressions] == [0, 1, 0]
    shifts, stuck = finding.still_failing
    assert (shifts.changed, stuck.changed) == (True, False)
    assert (shifts.signature.type, shifts.reason) == ("TypeError", "on the baseline: ValueError: the widget melted")
    assert finding.fixes[0].signature.type == "ValueError"
    assert "not valid Python" in finding.untested[1].reason


def test_repros_with_identical_content_each_rest_on_their_own_runs(mixed):
    finding = qualify(mixed, "suite/breaks.py", "suite/twin.py", mixed.folder / "suite/twin.py")
    assert len(finding.regressions) == 2
    for entry in finding.regressions:
        sides = [finding.runs[entry.baseline], finding.runs[entry.candidate]]
        assert [(run.repro, run.build) for run in sides] == [(entry.repro, "1.0"), (entry.repro, "1.1")]


def test_failures_that_are_not_new_are_no_regression(mixed):
    assert qualify(mixed, "suite/stuck.py", "suite/shifts.py", "suite/mended.py").exit_status == 0


def test_nothing_testable_is_never_a_pass(mixed, tmp_path):
    assert qualify(mixed, "suite/skips.py").exit_status == 3
    assert qualify(mixed, tmp_path).exit_status == 3


@pytest.mark.parametrize(
    ("path", "given", "complaint"),
    [
        ("suite/unparsable.py", {}, "not valid Python"),
        ("nowhere", {}, "no file or folder"),
        ("suite", {"axes": ["demo=1.0"]}, "cannot be an axis"),
        ("suite", {"candidate": "7.0"}, "no version 7.0"),
        ("suite", {"candidate": None, "package": None}, "needs --package, --candidate"),
    ],
)
def test_bad_input(mixed, path, given, complaint):
    with pytest.raises(InputError, match=complaint):
        qualify(mixed, path, **given)


def test_reports_from_the_command_line(mixed):
    sides = ["--package", "demo", "--baseline", "1.0", "--candidate", "1.1", "--quick"]
    result = mixed.type("qualify", "suite", *sides, "--junit", "out/junit.xml", "--html", "out/page.html")
    assert result.status == 1
    assert "fails differently" in result.stdout
    cases = ElementTree.parse(mixed.folder / "out/junit.xml").findall(".//testcase")
    failed = [case.get("name") for case in cases if case.find("failure") is not None]
    assert (len(cases), failed) == (9, ["suite/breaks.py", "suite/slips.py", "suite/twin.py"])
    assert "3 regressions" in (mixed.folder / "out/page.html").read_text()


@pytest.mark.parametrize("count", [3, 10])
def test_shards_merge_into_the_answer_of_a_whole_run(mixed, count):
    whole = qualify(mixed)
    shards = [qualify(mixed, shard=f"{index}/{count}") for index in range(count, 0, -1)]
    assert f"(shard 1/{count})" in shards[-1].summary
    assert answer(merge(shards)) == answer(whole)


def test_report_merges_shards_and_refuses_an_incomplete_set(mixed):
    for index in (1, 2):
        (mixed.folder / f"{index}.json").write_text(firstbad.render(qualify(mixed, shard=f"{index}/2"), "json"))
    merged = mixed.type("report", "2.json", "1.json", "--format", "json").json
    assert (merged["exit_status"], merged["shard"], merged["summary"]) == (1, None, qualify(mixed).summary)
    repeated = mixed.type("report", "1.json", "1.json")
    assert (repeated.status, repeated.stdout) == (2, "")
    assert "exactly once" in repeated.stderr


def test_shards_that_do_not_belong_together(mixed):
    first, second = qualify(mixed, shard="1/3"), qualify(mixed, shard="2/3")
    for others, complaint in [
        ([second], "exactly once"),
        ([second, qualify(mixed, shard="3/4")], "exactly once"),
        ([second, qualify(mixed, "suite/fine.py", shard="3/3")], "different questions"),
        ([second, qualify(mixed)], "not shards"),
    ]:
        with pytest.raises(InputError, match=complaint):
            merge([first, *others])


def test_shards_of_a_matrix(mixed):
    def matrix(dry_run=False, **given):
        options = mixed.options(axes=["demo=1.0,1.1", "env.MODE=a,b"], jobs=1, **given)
        return firstbad.matrix("suite/shifts.py", options, dry_run=dry_run)

    whole = matrix()
    assert answer(merge([matrix(shard=f"{index}/3") for index in (3, 1, 2)])) == answer(whole)
    with pytest.raises(InputError, match="dry run"):
        merge([matrix(shard=f"{index}/2", dry_run=True) for index in (1, 2)])


def test_a_regression_is_run_again_on_both_sides(mixed):
    finding = qualify(mixed, "suite/breaks.py", quick=False)
    assert kinds(finding) == {"breaks.py": "regressions"}
    assert sorted(run.build for run in finding.runs if run.purpose == "repeat") == ["1.0"] * 3 + ["1.1"] * 3


def test_a_flaky_repro_is_labelled_and_not_counted(user, index):
    index.history("demo", [GOOD, GOOD])
    # Runs share nothing but the network, so the index tells each one how to end.
    endings = iter([200, 404, 200])
    index.static["/coin"] = b""

    def toss(path, reply):
        reply.status = next(endings) if path == "/coin" else reply.status
        return reply

    index.fault = toss
    user.script(f"from urllib.request import urlopen\nurlopen('{index.base}/coin')", name="suite/coin.py")
    finding = qualify(user, quick=False, network=True)
    assert (kinds(finding), finding.exit_status) == ({"coin.py": "flaky"}, 3)
    assert finding.flaky[0].reason == "it both passes and fails on demo 1.1"


def test_output_that_a_repro_expects_of_its_bug_is_a_failure(user, index):
    index.history("demo", [GOOD, "def work():\n    print('loss is nan')"])
    user.script(settings="expect = 'is nan'", name="suite/quiet.py")
    assert [entry.reason for entry in qualify(user).regressions] == ["its output matches 'is nan'"]


def test_dependencies_are_held_equal_wherever_they_resolve(user, index):
    index.publish("dep", "1.0", GOOD)
    index.publish("dep", "2.0", BAD, day=5)
    for version, day, needs in [("1.0", 0, "dep"), ("1.1", 10, "dep"), ("1.2", 11, "dep>=2")]:
        index.publish("demo", version, "from dep import work", day=day, requires=[needs])
    user.script(name="suite/a.py")
    held = qualify(user)
    assert (kinds(held), [run.versions["dep"] for run in held.runs]) == ({"a.py": "passing"}, ["1.0", "1.0"])
    assert [entry.reason for entry in qualify(user, candidate="1.2").regressions] == ["also changed: dep 1.0 -> 2.0"]


def test_a_dependency_that_the_candidate_forgets_is_a_regression(user, index):
    index.publish("dep", "1.0", GOOD)
    for number, needs in enumerate([["dep"], [], []]):
        index.publish("demo", f"1.{number}", "from dep import work", day=number, requires=needs)
    user.script(name="suite/a.py")
    (entry,) = qualify(user, candidate="1.2", bisect=True).regressions
    assert (entry.signature.type, entry.first_bad) == ("ModuleNotFoundError", "1.1")


def test_a_row_that_only_the_candidate_cannot_install_is_a_regression(user, index):
    index.history("demo", [GOOD, None, None])
    user.script(name="suite/a.py")
    finding = qualify(user, quick=False, bisect=True)
    assert (kinds(finding), finding.exit_status) == ({"a.py": "regressions"}, 1)
    assert finding.regressions[0].reason.startswith("demo 1.1 cannot be installed: ")
    assert "no-such-package" in finding.regressions[0].reason
    neither = qualify(user, baseline="1.2")
    assert (kinds(neither), neither.exit_status) == ({"a.py": "untested"}, 3)


def test_a_repro_that_its_set_up_stops_on_both_sides_tests_nothing(user, index):
    index.history("demo", [GOOD, BAD])
    user.script("import demo, sys\nsize = sys.argv[1]\ndemo.work()", name="suite/a.py")
    finding = qualify(user)
    assert (finding.exit_status, finding.untested[0].reason) == (3, "the script needs an argument")


def test_a_regression_that_a_bisection_would_repair_says_so(user, index):
    index.publish("setuptools", "60.0", files={"pkg_resources/__init__.py": ""})
    index.history("demo", [GOOD, f"import pkg_resources\n{GOOD}"])
    user.script(name="suite/a.py")
    (entry,) = qualify(user).regressions
    assert entry.reason.startswith("it passes with a repair that bisect would make: added setuptools")


def test_bisect_stays_below_a_wheel_and_names_a_gap(user, index):
    index.history("demo", [GOOD, OTHER, BAD, GOOD, GOOD])
    filename, data = wheel("demo", "1.3rc1", {"demo/__init__.py": BAD})
    (user.folder / filename).write_bytes(data)
    user.script(name="suite/a.py")
    finding = qualify(user, candidate=filename, bisect=True)
    (entry,) = finding.regressions
    assert (entry.first_bad, entry.reason) == ("1.2", "it may be bad from 1.1, which cannot be judged")
    assert {run.build: run.verdict for run in finding.runs[2:]} == {"1.1": "unknown", "1.2": "bad"}


def test_which_files_of_a_folder_are_repros(user, index):
    index.history("demo", [GOOD, BAD])
    user.script("from shared import demo\ndemo.work()", None, name="suite/deep/uses_a_module.py")
    user.script("import demo", None, name="suite/deep/shared.py")
    user.script(name="suite/test_is_only_its_name.py")
    user.script("__import__('demo').work()", None, name="suite/names_nothing.py")
    user.script("import other", ["other"], name="suite/unrelated.py")
    for name in ("_private.py", ".hidden/a.py", "setup.py", "venv/a.py", "venv/pyvenv.cfg"):
        user.script(name=f"suite/{name}")
    finding = qualify(user)
    rows = ["deep/uses_a_module.py", "names_nothing.py", "test_is_only_its_name.py"]
    assert kinds(finding) == dict.fromkeys(rows, "regressions")
    assert "Left out, since they do not use demo: unrelated.py." in finding.notes
