"""`hunt` with a space of the user's, on small packages."""

import textwrap
from xml.etree import ElementTree

import pytest

import firstbad
from firstbad.commands.reduce.script_tree import script_size

pytestmark = pytest.mark.shared_environments

SPACE = """
template = '''
import demo

result = demo.make($arguments)
unrelated = 1
assert result > 0, "the result is not positive"
observed = {"result": result}
premise = demo.START
$afterwards
'''

[factors.shape]
values = [
  { name = "ball", code.arguments = '"ball"' },
  { name = "cube", code.arguments = '"cube"' },
  { name = "cone", code.arguments = '"cone"' },
]

[factors.colour]
values = [
  { name = "grey" },
  { name = "red", code.arguments = 'colour="red"' },
  { name = "blue", code.arguments = 'colour="blue"' },
]

[factors.size]
values = [{ name = "small" }, { name = "large", code.arguments = "size=9" }]

[factors.afterwards]
values = [{ name = "nothing" }, { name = "weigh", code.afterwards = "demo.weigh()" }]
"""
MELT = "if shape == 'cube' and colour == 'red': raise ValueError('the widget melted')"


def library(*lines, start=1, more=""):
    body = textwrap.indent("\n".join([*lines, "return size"]), "    ")
    return f"START = {start}\ndef make(shape, colour='grey', size=1, **more):\n{body}\ndef weigh():\n    pass\n{more}"


@pytest.fixture
def hunt(user, index):
    def go(*codes, space=SPACE, output=None, **given):
        index.history("demo", codes)
        (user.folder / "space.toml").write_text(space)
        options, newest = user.options(package="demo", **given), f"1.{max(len(codes), 1) - 1}" if codes else "1.1"
        return firstbad.hunt("1.0", newest, options, space=user.folder / "space.toml", output=output)

    return go


def test_a_regression_gets_its_factors_its_first_bad_build_and_a_repro_that_qualify_takes(hunt, user):
    finding = hunt(library(), library(), library(MELT), library(MELT), output=user.folder / "found")
    (found,) = finding.regressions
    assert (str(found.signature), found.first_bad) == ("ValueError: the widget melted", "1.2")
    assert found.factors == ["shape=cube", "colour=red"]
    assert (script_size(found.script).lines, finding.exit_status, finding.complete) == (2, 1, True)
    assert [finding.runs[each].verdict for each in (found.baseline, found.candidate)] == ["good", "bad"]
    assert sum(run.purpose == "repeat" for run in finding.runs) == 4
    assert (finding.pairs.total, finding.pairs.covered, finding.ruled_out) == (37, 36, ["shape=cube, colour=red"])
    assert [(each.column, each.passed) for each in finding.tallies if each.row == "colour=red" and each.regressed] == [
        ("cube", 0)
    ]

    (report,) = (user.folder / "found").glob("*.md")
    assert "Regression since demo 1.2: ValueError: the widget melted" in report.read_text()
    qualified = firstbad.qualify([user.folder / "found"], "1.1", "1.3", user.options(package="demo"))
    assert [str(each.signature) for each in qualified.regressions] == ["ValueError: the widget melted"]


@pytest.mark.long
def test_a_default_value_is_named_where_it_decides(hunt):
    finding = hunt(library(), library("if shape == 'ball' and size > 1: raise ValueError('it burst')"), quick=True)
    assert finding.regressions[0].factors == ["shape=ball", "size=large"]


@pytest.fixture
def melting_factors(hunt, index):
    """Hunts where weighing comes first and has moved, so that a program that weighs passes only in a port."""

    def go(refuse, melt):
        weigh = "import demo\ndef weigh_first():\n    demo.WEIGHED.append(True)\n    return len(demo.WEIGHED)\n"
        for version, module, lines in (("1.0", "old", [refuse]), ("1.1", "new", [refuse, melt])):
            files = {"demo/__init__.py": library(*lines, more="WEIGHED = []"), f"demo/{module}.py": weigh}
            index.publish("demo", version, files=files)
        space = SPACE.replace("$afterwards\n", "").replace("result = demo", "$afterwards\nresult = demo")
        space = space.replace("demo.weigh()", "from demo.old import weigh_first; weigh_first()")
        finding = hunt(space=space, quick=True)
        return [each.factors for each in finding.regressions if "melted" in str(each.signature)]

    return go


@pytest.mark.long
def test_a_default_value_is_not_named_where_the_other_value_only_brings_an_earlier_error(melting_factors):
    """Only weighed cubes ever pass."""
    refuse = "if shape == 'cube' and colour != 'grey' and not WEIGHED: raise TypeError('weigh it first')"
    melt = "if shape == 'cube' and colour == 'grey': raise ValueError('the widget melted')"
    assert melting_factors(refuse, melt) == [["shape=cube"]]


@pytest.mark.long
def test_a_default_value_is_named_though_the_nearest_programs_pass_only_in_a_port(melting_factors):
    refuse = "if shape != 'ball' and (colour == 'grey' or size == 1): raise TypeError('too dull')"
    melt = "if shape == 'ball' and not WEIGHED: raise ValueError('the widget melted')"
    assert melting_factors(refuse, melt) == [["shape=ball"]]


def test_a_default_value_is_not_named_where_the_other_value_fails_beside_another_factor(hunt):
    """With so few programs, the nearest one that passes differs in both shape and colour."""
    refuse = "if shape == 'ball' and colour != 'grey': raise TypeError('balls take no paint')"
    burst = "if shape == 'ball': raise ValueError('it burst')"
    finding = hunt(library(), library(refuse, burst), quick=True, budget=3, seed=1)
    assert [each.factors for each in finding.regressions if "burst" in str(each.signature)] == [["shape=ball"]]


def test_what_only_the_baseline_fails_is_a_fix_and_what_both_refuse_is_learnt(hunt):
    refuse = "if shape == 'cone' and size > 1: raise TypeError('no large cones')"
    finding = hunt(library(MELT, refuse), library(refuse), library(refuse), quick=True)
    assert [(each.factors, each.first_bad, each.first_fixed) for each in finding.fixes] == [
        (["shape=cube", "colour=red"], None, "1.1")
    ]
    assert (finding.regressions, finding.exit_status) == ([], 0)
    assert finding.ruled_out == ["shape=cube, colour=red", "shape=cone, size=large"]


def test_two_causes_behind_one_check_are_told_apart(hunt):
    finding = hunt(library(), library("if shape == 'cone' or colour == 'blue': return 0"), quick=True)
    assert sorted(each.factors for each in finding.regressions) == [["colour=blue"], ["shape=cone"]]
    assert {str(each.signature) for each in finding.regressions} == {"AssertionError: the result is not positive"}


def test_a_stable_number_that_changes_becomes_an_assertion(hunt):
    (found,) = hunt(library(), library("if colour == 'blue': return size * 1.5", "size *= 1.00001")).regressions
    assert found.factors == ["colour=blue"]
    assert "assert abs(observed['result'] - 1) <= 0.00101," in found.script


def test_numbers_are_not_compared_where_they_vary(hunt):
    noisy = library("import random", "size += random.random()")
    assert hunt(noisy, noisy + "# new").regressions == []


def test_a_number_that_varies_by_less_than_the_tolerance_is_not_stable(hunt):
    noise = "import random", "size *= 1 + random.random() / 1001"
    space = SPACE.replace('{"result": result}', '{"result": result, "again": demo.make("ball") * 100}')
    finding = hunt(library(*noise), library(*noise, "if shape == 'cone': size *= 1.003"), space=space, budget=7)
    assert (finding.regressions, finding.unconfirmed) == ([], 0)


def test_numbers_are_not_compared_where_the_start_differs(hunt):
    finding = hunt(library(), library("size += 1", start=2))
    assert finding.regressions == []
    assert any("different random numbers" in note for note in finding.notes)


def test_a_failure_that_only_warm_runs_show_is_left_out(hunt):
    in_a_fork = "if colour == 'red' and os.getpid() != IMPORTED_BY: raise ValueError('forked')"
    finding = hunt(library(), "import os\nIMPORTED_BY = os.getpid()\n" + library(in_a_fork))
    assert (finding.regressions, finding.unconfirmed, finding.exit_status) == ([], 1, 0)


@pytest.mark.parametrize("level", [2, 1], ids=["shown", "hidden by default"])
@pytest.mark.long_after(1)
def test_what_was_deprecated_or_is_refused_on_purpose_is_set_apart(hunt, level):
    warning = f"import warnings\ndef weigh():\n    warnings.warn('weigh() will go', DeprecationWarning, {level})\n"
    refuse = "if colour == 'blue': raise ValueError('a widget in blue is not supported by this factory')"
    finding = hunt(library(more=warning), library(refuse, more="del weigh"), quick=True)
    assert sorted((each.factors, each.reason) for each in finding.announced) == [
        (["afterwards=weigh"], "the baseline had deprecated it"),
        (["colour=blue"], "the candidate refuses it with a new check"),
    ]
    assert (finding.regressions, finding.exit_status) == ([], 0)


@pytest.mark.long
def test_the_candidate_gets_the_file_that_the_baseline_made(hunt, user):
    space = SPACE + textwrap.dedent("""
        [factors.stored]
        values = [{ name = "no" }, { name = "yes", hands-on = "saved.txt", code.afterwards = '''
        import base64, pathlib
        if not pathlib.Path("saved.txt").exists():
            pathlib.Path("saved.txt").write_text(demo.FORMAT)
            handed_on = base64.b64encode(demo.FORMAT.encode()).decode()
        assert pathlib.Path("saved.txt").read_text() == demo.FORMAT, "it cannot be opened"
        ''' }]
        """)
    codes = library(more="FORMAT = 'one'"), library(more="FORMAT = 'two'")
    (found,) = hunt(*codes, space=space, output=user.folder / "found").regressions
    assert (found.factors, found.files) == (["stored=yes"], ["saved.txt"])
    assert found.reason == "it needs the saved.txt that a run on the baseline leaves"
    qualified = firstbad.qualify([user.folder / "found"], "1.0", "1.1", user.options(package="demo"))
    assert [str(each.signature) for each in qualified.regressions] == ["AssertionError: it cannot be opened"]


@pytest.mark.long
def test_a_survey_adds_what_the_baseline_declares(hunt):
    survey = """survey = '''
import json, demo
values = [{"factor": each, "name": "True", "code": {"arguments": f"{each}=True"}} for each in demo.SETTINGS]
found = json.dumps(values)
'''"""
    space = survey + SPACE
    declared = "SETTINGS = ['hollow', 'shiny']"
    finding = hunt(library(more=declared), library("1 / ('shiny' not in more)", more=declared), space=space, quick=True)
    assert [each.factors for each in finding.regressions] == [["shiny=True"]]


def test_a_hunt_resumes_with_the_same_programs(hunt):
    first = hunt(library(), library(MELT), seed=5, quick=True)
    again = hunt(seed=5, quick=True, jobs=1)
    assert (again.tried, again.tallies, again.regressions) == (first.tried, first.tallies, first.regressions)
    assert all(run.cached for run in again.runs)


@pytest.mark.long
def test_shards_merge_into_one_finding(hunt, user):
    shards = [
        hunt(library(), library("if colour == 'red': raise ValueError('melted')"), shard="1/2", quick=True),
        hunt(shard="2/2", quick=True),
    ]
    for number, shard in enumerate(shards):
        (user.folder / f"{number}.json").write_text(firstbad.render(shard, "json"))
    merged = user.type("report", "0.json", "1.json", "--format", "json", "--check")
    (found,) = merged.json["regressions"]
    assert (merged.status, merged.json["pairs"]["total"], merged.json["tried"]) == (
        1,
        37,
        sum(each.tried for each in shards),
    )
    assert merged.json["runs"][found["candidate"]]["verdict"] == "bad"


def test_a_hunt_that_runs_out_of_time_says_so(hunt):
    finding = hunt(library("import time; time.sleep(60)"), library(), time_limit=2)
    assert (finding.complete, finding.exit_status, finding.tried) == (False, 3, 0)


def test_an_interrupt_leaves_what_was_found(user, index):
    def interrupt(event):
        if event.text.startswith("A regression"):
            raise KeyboardInterrupt

    index.history("demo", [library(), library(MELT)])
    (user.folder / "space.toml").write_text(SPACE)
    files = {"space": user.folder / "space.toml", "output": user.folder / "found"}
    with pytest.raises(KeyboardInterrupt) as stop:
        firstbad.hunt("1.0", "1.1", user.options(package="demo", quick=True), **files, listener=interrupt)
    finding = stop.value.finding
    assert (finding.complete, finding.exit_status, len(finding.regressions)) == (False, 1, 1)
    assert sorted(each.suffix for each in (user.folder / "found").iterdir()) == [".md", ".py"]


def test_the_command_line(user, index):
    index.history("demo", [library(), library(MELT)])
    (user.folder / "space.toml").write_text(SPACE)
    words = "hunt --package demo --baseline 1.0 --candidate 1.1 --space space.toml --quick --json --junit j.xml"
    result = user.type(*words.split(), "--html", "page.html")
    assert (result.status, result.json["regressions"][0]["first_bad"]) == (1, "1.1")
    assert "of the pairs covered" in result.stderr
    assert ElementTree.parse(user.folder / "j.xml").getroot().get("failures") == "1"
    assert "regressed" in (user.folder / "page.html").read_text()


def test_nothing_that_passes_on_the_baseline_is_no_answer(hunt):
    finding = hunt(library("raise OSError('no fuel')"), library("raise OSError('no fuel')"), budget=3)
    assert (finding.exit_status, finding.tried) == (3, 3)
    assert "The first program ended with OSError: no fuel" in finding.notes[0]


def test_a_candidate_that_cannot_be_installed_is_no_answer(user, index):
    index.publish("demo", "1.0", library())
    index.publish("demo", "1.1", library(), requires=["nowhere"])
    finding = firstbad.hunt("1.0", "1.1", user.options(package="demo"))
    assert finding.exit_status == 3
    assert "demo 1.1 cannot be installed" in finding.notes[0]


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("template = ", "is not valid TOML"),
        ("templat = 'x'", "did you mean `template`"),
        (SPACE.replace("$afterwards", ""), r"no `\$afterwards` in the template"),
        (SPACE.replace('name = "small"', 'name = "small", needs = ["round"]'), "the trait `round`"),
        (SPACE.replace("unrelated = 1", "unrelated = = 1"), "not valid Python"),
    ],
    ids=["toml", "key", "slot", "trait", "python"],
)
def test_a_mistake_in_the_space_is_named(hunt, space, message):
    with pytest.raises(firstbad.InputError, match=message):
        hunt(library(), library(), space=space)


def documented(name, shown, body):
    return f'def {name}():\n    """\n    >>> {name}()\n    {shown}\n    """\n    {body}\n'


def test_any_package_has_its_examples_run(user, index):
    old = [documented("kept", 1, "return 1"), documented("broken", 2, "return 2"), documented("redone", 3, "return 3")]
    new = [old[0], documented("broken", 2, "return 0"), documented("redone", 4, "return 4")]
    stale = [documented("stale", 5, body) for body in ("return 6", "return 1 / 0")]
    index.history("demo", ["".join([*old, stale[0]]), "".join([*new, stale[1]])])
    finding = firstbad.hunt("1.0", "1.1", user.options(package="demo"))
    assert [each.factors for each in finding.regressions] == [["example=demo.broken"], ["example=demo.stale"]]
    assert [each.factors for each in finding.announced] == [["example=demo.redone"]]
    assert (finding.tried, finding.examples) == (4, 4)


def test_what_a_function_prints_is_compared_with_its_example(user, index):
    def release(word, extra):
        looping = documented("loop", "old", f"print({word!r}); return [None]").replace(">>> loop()", ">>> x, = loop()")
        block = ".. testcode::\n\n        block()\n\n    .. testoutput::\n\n        old"
        return [
            documented("greet", "old", f"print({word!r})"),
            documented("both", "old\n    1", f"print({word!r}); return 1"),
            documented("quiet", "", extra),
            documented("same", "old", "print('old')"),
            documented("redone", word, f"print({word!r})"),
            looping,
            f'def block():\n    """\n    {block}\n    """\n    print({word!r})\n',
        ]

    index.history("demo", ["".join(release("old", "pass")), "".join(release("new", "print('debug')"))])
    finding = firstbad.hunt("1.0", "1.1", user.options(package="demo", quick=True))
    assert sorted(each.factors[0] for each in finding.regressions) == [
        f"example=demo.{name}" for name in ("block", "both", "greet", "loop", "quiet")
    ]
    assert [each.factors for each in finding.announced] == [["example=demo.redone"]]


def test_a_crash_that_says_that_data_was_removed_is_a_regression(user, index):
    def release(fetch, weigh):
        return documented("fetch", 1, fetch) + documented("weigh", 1, weigh)

    crashes = "raise RuntimeError('the entry was removed')", "raise TypeError('weigh() was removed')"
    index.history("demo", [release("return 1", "return 1"), release(*crashes)])
    finding = firstbad.hunt("1.0", "1.1", user.options(package="demo", quick=True))
    assert [each.factors for each in finding.regressions] == [["example=demo.fetch"]]
    assert ([each.factors for each in finding.announced], finding.exit_status) == ([["example=demo.weigh"]], 1)


def test_the_order_of_a_set_is_the_same_on_both_sides(hunt):
    by_hash = library("size += hash(shape) % 1000")
    assert hunt(by_hash, by_hash + "# new", budget=3).unconfirmed == 0
