"""What a report says goes wrong, and what is supplied to its fragments."""

from datetime import date

import pytest

from reading import failures_in, followed, outputs_in, parse, script_of

SCRIPT = "```python\nimport gadget\nprint(gadget.size(9))\n```\n"
EXPORTS = {
    "gadget": ["Box", "data", "tau"],
    "gadget.data": ["load"],
    "gadget.parts": ["Box", "Gear", "model", "split"],
    "gadget.parts.gears": ["Gear"],
    "gadget.version": ["parse"],
}


def fence(code):
    return f"```\n{code}\n```\n"


@pytest.mark.parametrize("margin", ["", "  "])
def test_the_output_of_a_session_keeps_its_own_spaces(margin):
    lines = [">>> import gadget", ">>> print(gadget.table())", "size ", "   9", "end"]
    assert outputs_in(fence("\n".join(margin + line for line in lines))) == [("size \n   9\nend", "shown")]


@pytest.mark.parametrize(
    ("title", "expected", "do_they_count"),
    [
        ("Extra space before the unit", "", True),
        ("Wrong indentation in tables", "", True),
        ("Wrong size of the action space", "", False),
        ("Extra space before the unit", "It should be `8kB`.", True),
        ("Extra space before the unit", "It should be `9 kB`.", False),
    ],
)
def test_a_title_can_blame_the_spaces(title, expected, do_they_count):
    text = f"# {title}\n\n{SCRIPT}This prints `8 kB`. {expected}"
    assert followed(text, "8 kB")
    assert bool(followed(text, "8   kB")) != do_they_count


@pytest.mark.parametrize(
    "text",
    [
        SCRIPT + "This prints `8`, and it should say `9`.",
        SCRIPT + "It gives `8` instead of `9`.",
        SCRIPT + "It should be `9` instead of `8`.",
        SCRIPT + "The answer is 8, while `9` is expected.",
        "I get `8` where I would expect `9`:\n" + SCRIPT,
        SCRIPT + "### Expected result\n" + fence("9") + "### Actual result\n" + fence("8"),
        SCRIPT + "With gadget 1.1 and older this gives\n" + fence("9") + "but 1.2.1 gives\n" + fence("8"),
        f"In gadget 1.0:\n{SCRIPT}returns\n`9`\n\nNow the same in gadget 1.1:\n{SCRIPT}returns\n`8\n`",
        SCRIPT + "gadget 1.9 and under outputs:\n" + fence("9") + "But gadget 1.10 gives\n" + fence("8"),
        fence(
            "import gadget\ngadget.size(1)\n# Out: 1\n# This is correct\n\ngadget.size(9)\n# Out: 8\n# It should be 9"
        ),
        SCRIPT + "输出是`8`\uff0c应该是`9`。",
        SCRIPT + "Devuelve `8` en lugar de `9`.",
        SCRIPT + "### Tatsächliches Ergebnis\n" + fence("8") + "### Erwartetes Ergebnis\n" + fence("9"),
        fence("In [1]: import gadget\nIn [2]: gadget.size(9)\nOut[2]: 8")
        + "Expected:\n"
        + fence("In [2]: gadget.size(9)\nOut[2]: 9"),
        "See:\n>>> import gadget\n>>> gadget.size(9)\n8\nThis is odd, as it should be 9.",
    ],
)
def test_the_wrong_output_is_told_from_the_right_ones(text):
    printed = ["1", "8"] if "size(1)" in text else ["8"] * script_of(parse(text)).count("print(")
    assert set(followed(text, *printed)) == {("8", "9")}


def test_a_block_that_is_called_correct_is_not_followed():
    good = fence(">>> import gadget\n>>> gadget.size(1)\n1")
    text = f"This works fine:\n{good}However, with more:\n" + fence(">>> gadget.size(9)\n8")
    assert followed(text, "1", "8") == [("8",)]
    assert "import gadget" in script_of(parse(text))


def test_a_line_that_is_both_seen_and_expected_is_a_control():
    code = fence("import gadget\nprint('small', gadget.size(1))\nprint('large', gadget.size(9))")
    text = f"{code}Output:\n{fence('small 1' + chr(10) + 'large 8')}Expected:\n{fence('small 1' + chr(10) + 'large 9')}"
    assert [each[0] for each in followed(text, "small 1", "large 8")] == ["large 8"]
    assert followed(text, "small 1", "large 9") == []


def test_the_reporters_module_may_stand_for_the_scripts():
    text = SCRIPT + "Output:\n" + fence("<shop.Box of shop_items>")
    assert followed(text, "<__main__.Box of __main___items>")
    assert not followed(text, "<__main__.Bag of __main___items>")


def test_outputs_that_nothing_tells_apart_are_all_followed_but_for_versions():
    session = ">>> import gadget\n>>> gadget.__version__\n'1.2'\n>>> gadget.a()\n1\n>>> gadget.b()\n2"
    assert followed(fence(session), "'1.2'", "1", "2") == [("1",), ("2",)]


@pytest.mark.parametrize(
    ("words", "kind", "seen"),
    [
        ("It hangs for ever.", "hang", "It hangs for ever."),
        ("Then: Segmentation fault (core dumped)", "crash", ""),
        ("That raises a `KeyError`.", "error", "KeyError"),
        ("This warns:\n\na.py:1: UserWarning: the size is odd", "warning", ""),
        ("It fails.", "error", ""),
        ("运行时报错。", "error", ""),
    ],
)
def test_symptoms_with_no_traceback(words, kind, seen):
    assert failures_in(SCRIPT + words) == [(kind, seen)]


@pytest.mark.parametrize("words", ["The picture is upside down.", "It should raise an error.", "There is no error."])
def test_words_that_speak_of_no_failure(words):
    assert failures_in(SCRIPT + words) == []


@pytest.mark.parametrize(
    ("words", "is_flaky"),
    [
        ("It fails about two runs in five.", True),
        ("Sometimes it fails.", True),
        ("Two runs of the script differ.", False),
        ("It runs in a clean environment.", False),
    ],
)
def test_whether_a_bug_is_said_to_come_and_go(words, is_flaky):
    assert any(each.intermittent for each in parse(SCRIPT + words).readings[0].symptoms) == is_flaky


def test_an_empty_field_and_a_list_of_versions_are_no_output():
    assert (
        outputs_in(f"{SCRIPT}### Error logs\n\n_No response_\n\n### What happened\n\nPython 3.8.5\ngadget 1.7.0") == []
    )


def test_an_error_that_an_older_version_raised_is_not_the_complaint():
    session = fence(">>> import gadget\n>>> gadget.size(-1)\nTraceback (most recent call last):\n  ...\nValueError: no")
    text = f"In version 1.6.2 this was refused:\n{session}\ngadget version: 1.7"
    assert (failures_in(text), [role for _, role in outputs_in(text)]) == ([], ["expected"])


def test_a_session_is_cut_to_the_statement_that_raised():
    error = "Traceback (most recent call last):\n  ...\nValueError: {}"
    session = f">>> import gadget\n>>> gadget.a()\n{error.format('one')}\n>>> gadget.b()\n{error.format('two')}"
    reading, other = parse(fence(session)).readings[:2]
    assert other.source == "import gadget\nprint(repr(gadget.b()))\n"
    assert reading.source == "import gadget\nprint(repr(gadget.a()))\n"
    assert [each.old for each in reading.rewrites] == ["print(repr(gadget.b()))"]


@pytest.mark.parametrize(
    ("code", "added"),
    [
        ("Box(np.ones(2))", "from gadget import Box\nimport numpy as np"),
        ("Gear().turn(tau)", "from gadget.parts import Gear\nfrom gadget import tau"),
        ("split(os.sep)", "import os\nfrom gadget.parts import split"),
        ("version.parse('1')", "from gadget import version"),
        ("gadget.Box(Path('.'))", "from pathlib import Path\nimport gadget"),
    ],
)
def test_a_fragment_is_completed(code, added):
    reading = parse(fence(code), "gadget", EXPORTS).readings[0]
    assert reading.source == f"{added}\n\n{code}\n"
    assert "\n".join(each.new for each in reading.rewrites) == added


@pytest.mark.parametrize("name", ["data", "model", "X"])
def test_the_reporters_own_variable_is_not_taken_from_the_package(name):
    report = parse(fence(f"Box().fit({name})"), "gadget", EXPORTS)
    assert (report.readings, f"imports {name}." in report.missing[0]) == ([], True)


def test_a_prelude_defines_names_and_sets_up_unless_the_script_does():
    script = script_of(parse(fence("sin(x).diff(x)"), "sympy", {"sympy": ["sin"]}))
    assert script == "from sympy import sin\nfrom sympy.abc import x\n\nsin(x).diff(x)\n"
    bare = "from django.utils import text\ntext.slugify('a')\n"
    first, *_, last = parse(fence(bare)).readings
    assert ("settings.configure" in first.source, last.source) == (True, bare)
    own = f"from django.conf import settings\nsettings.configure()\n{bare}"
    assert script_of(parse(fence(own))) == own


def test_a_failure_for_want_of_the_set_up_is_not_an_error_that_the_report_leaves_unnamed():
    first, *_, last = parse("It fails.\n" + fence("from django.utils import text\ntext.slugify('a')")).readings
    assert [any(each.kind == "error" for each in reading.symptoms) for reading in (first, last)] == [True, False]


def test_an_expression_in_a_sentence_is_a_script():
    reading = parse("Calling `Box([1, 1])` raises a `ValueError`.", "gadget", EXPORTS).readings[0]
    assert (reading.source, reading.symptoms[1].seen) == ("from gadget import Box\n\nBox([1, 1])\n", "ValueError")


def raised_in(*packages):
    frames = "".join(f'  File "/env/site-packages/{name}/core.py", line 1, in f\n    g()\n' for name in packages)
    return fence(f"Traceback (most recent call last):\n{frames}ValueError: no")


@pytest.mark.parametrize(
    ("text", "package"),
    [
        (fence("import numpy as np\nfrom sklearn import svm\nsvm.SVC().fit(np.ones(2))"), "scikit-learn"),
        (fence("import pandas, gears, gadget\ngadget.go()") + raised_in("gadget", "pandas"), "gadget"),
        (fence("import numpy, matplotlib\nmatplotlib.go()") + raised_in("matplotlib", "numpy"), "matplotlib"),
        ("# gears jam\n" + fence("import gears, gadget\ngadget.go()"), "gears"),
        ("acme / gears\n\n# It jams #1\n" + fence("import numpy\nGear(numpy.pi)"), "gears"),
        (fence("import ray, gym, torch, gears\nray.init()"), "ray"),
        (fence("import numpy\nnumpy.ones(-1)"), "numpy"),
        ("### Tensorflow Version\n\n2.9.0\n\n" + fence("import tensorflow, keras\nkeras.go()"), "tensorflow"),
        (fence("import gears, gadget\ngadget.go()"), None),
        (fence(">>> 2 @ Matrix([1])\n2") + "Unlike here:\n" + fence(">>> import numpy\n>>> 2 @ numpy.ones(1)"), None),
    ],
)
def test_the_package_is_never_a_bystander(text, package):
    assert parse(text).package == package


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ('{"title": "a", "body": "b", "created_at": "2021-03-04T05:06:07Z"}', date(2021, 3, 4)),
        ("ann commented on Mar 4, 2021\n\nIt fails.\n\nbob commented on May 1, 2022\n\nYes.", date(2021, 3, 4)),
        ("2021-03-03 10:00:00,123\tINFO start\n2021-03-04 10:00:00,123 ERROR stop", date(2021, 3, 4)),
        (fence(">>> parse('2016-03-01 10:00')\n2016-03-01 10:00:00"), None),
        ("2999-03-04 10:00:00,123 ERROR stop", None),
    ],
)
def test_the_day_of_filing(text, day):
    assert parse(text).filed == day


@pytest.mark.parametrize(
    ("title", "kind", "seen"),
    [
        ('size raises "IndexError: out of range" from Tree', "error", "IndexError: out of range"),
        ("It dies with *** Check failure stack trace: ***", "crash", ""),
    ],
)
def test_a_failure_is_read_from_a_title(title, kind, seen):
    assert (kind, seen) in failures_in(f"{title}\n\n{SCRIPT}")


@pytest.mark.parametrize("title", ["`gadget.go` fails on lists", '"rate" is ignored'])
def test_a_first_line_that_begins_with_a_quotation_is_the_title(title):
    assert parse(f"{title}\n\nHere is my code.\n\n{SCRIPT}").title == title


@pytest.mark.parametrize(
    ("words", "compares"), [("Both should be the same.", True), ("They start at the same time.", False)]
)
def test_whether_a_report_compares_two_results(words, compares):
    assert any(each.kind == "disagreement" for each in parse(SCRIPT + words).readings[0].symptoms) == compares
