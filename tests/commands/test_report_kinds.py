"""Bugs that only a run can tell from a report: of each thing that the script does, the report is asked."""

from datetime import timedelta

import pytest

import firstbad
from indexes import START, republish
from users import BAD, GOOD, edges
from written_reports import KINDS, Report, answer, publish

pytestmark = pytest.mark.shared_environments

ERROR = "```\nTraceback (most recent call last):\n  ...\nValueError: the widget melted\n```\n"


def script(*lines):
    return "```python\nimport demo\n" + "\n".join(lines) + "\n```\n"


def returning(*values):
    return [f"def work(x=1):\n    return {value}\n" for value in values]


def save(user, text, version="1.1"):
    (user.folder / "report.md").write_text(f"{text}\n\ndemo version: {version}\n")
    return "report.md"


def bisect(user, text, version="1.1"):
    return user.bisect(save(user, text, version), quick=True, package="demo")


def test_the_release_that_loses_an_expected_error_is_the_break(user, index):
    index.history("demo", [BAD, GOOD, GOOD, BAD])
    finding = bisect(user, f"{script('x = demo.work()')}\n### Expected behavior\n\n{ERROR}")
    assert edges(finding) == ("1.0", "1.1", "1.2", "1.3")
    assert "ValueError: the widget melted" in finding.bug
    assert [firstbad.run("report.md", on, user.options()).exit_status for on in ("1.2", "1.3")] == [1, 0]


def test_nothing_is_claimed_if_the_reported_release_does_what_is_expected(user, index):
    index.history("demo", [GOOD, BAD, GOOD])
    assert bisect(user, f"{script('demo.work()')}\n### Expected behavior\n\n{ERROR}").exit_status == 3


@pytest.mark.parametrize("start", ["# Sorun var\n\nMerhaba dostlar.\n\nKod burada:", "# Kütüphanede sorun"])
def test_an_error_in_an_unknown_language_counts_only_on_the_reported_release(user, index, start):
    index.history("demo", [BAD, GOOD, BAD, GOOD])
    text = f"{start}\n{script('demo.work()')}\n### Beklenen\n{ERROR}"
    assert (bisect(user, text).exit_status, bisect(user, text, "1.2").first_fixed) == (3, "1.3")


def test_two_ways_are_bad_while_they_differ_whatever_their_numbers(user, index):
    index.history("demo", returning("x", "x * 2", "x * 3", "x * 1.000001"))
    code = script("import random", "x = random.random() + 1", "print('eager:', x)", "print('fast:', demo.work(x))")
    finding = bisect(user, f"# Fast mode differs from eager\n\n{code}\n```\neager: 1.5\nfast: 3.0\n```")
    assert (edges(finding), finding.merely_changed) == (("1.0", "1.1", "1.2", "1.3"), False)


def test_the_other_branch_of_an_if_is_a_change_of_output(user, index):
    index.history("demo", returning(1, 2, 2, 1))
    code = script("if demo.work() == 1:", "    print('All is well')", "else:", "    print('The widget is bent')")
    text = (
        f"It prints the wrong thing.\n{code}\nActual:\n```\nThe widget is bent\n```\nExpected:\n```\nAll is well\n```"
    )
    finding = bisect(user, text)
    assert (edges(finding), finding.merely_changed) == (("1.0", "1.1", "1.2", "1.3"), False)


@pytest.mark.parametrize(("caught", "first_fixed"), [("ValueError", "1.2"), ("Exception", None)])
def test_an_except_clause_is_another_branch_only_if_it_names_its_error(user, index, caught, first_fixed):
    index.history("demo", [GOOD, GOOD, BAD])
    code = script("try:", "    demo.work()", "    print('It got through')", f"except {caught}:", "    print('Refused')")
    assert bisect(user, f"{code}\nThe wrong output is:\n```\nIt got through\n```").first_fixed == first_fixed


def test_two_outputs_that_never_agree_are_no_answer(user, index):
    index.history("demo", returning("x * 2", "x * 2", "x * 3"))
    assert bisect(user, "# They differ\n\n" + script("print(1.5)", "print(demo.work(1.5))")).exit_status == 3


def test_with_no_symptom_each_steady_output_is_followed(user, index):
    codes = returning(7, 7, 8, 8, 8)
    index.history("demo", [f"{code}SIZE = {size}\n" for code, size in zip(codes, (1, 1, 1, 1, 2), strict=True)])
    code = script("import time", "print(time.time())", "print(demo.work())", "print(demo.SIZE)")
    finding = bisect(user, f"Is this how it is meant to be?\n{code}")
    assert (finding.first_fixed, finding.merely_changed, "fixed" in finding.summary) == ("1.2", True, False)
    assert [(each.after, each.differences[0].right) for each in finding.changes] == [("1.2", "8"), ("1.4", "2")]
    assert "Add an assert" in " ".join(finding.notes)
    assert firstbad.confirm("report.md", "1.4", user.options(package="demo")).status == "not-reproduced"


def test_a_control_that_stays_the_same_proves_no_not_fixed(user, index):
    index.history("demo", returning(5, 5, 5))
    session = "```\n>>> import demo\n>>> demo.work(1)\n5\n>>> demo.work(2)\n8\n```\n### Expected\n```\n9\n```"
    assert bisect(user, session).exit_status == 3


def test_a_change_in_the_order_of_a_set_is_no_fix(user, index):
    index.history("demo", returning(*(repr(f"Tags({{{each}}})") for each in ("a b, c", "a b, c", "c, a b", "c"))))
    assert bisect(user, script("print(demo.work())") + "```\nTags({a b, c})\n```").first_fixed == "1.3"


def test_the_finding_quotes_the_passage_that_was_matched(user, index):
    index.history("demo", ["def work():\n    raise ValueError('the big widget has melted')"] * 2 + [GOOD])
    finding = bisect(user, f"Hello.\n{script('demo.work()')}All I am told is that the big widget has melted, sadly.")
    assert (finding.first_fixed, finding.quote) == ("1.2", "All I am told is that the big widget has melted, sadly.")
    assert finding.quote in finding.bug


def test_an_error_that_the_script_asserts_is_let_through(user, index):
    republish(index, "pytest")
    index.history("demo", [GOOD, BAD, GOOD])
    code = script("import pytest", "with pytest.raises(ValueError):", "    demo.work()")
    assert edges(bisect(user, code + ERROR)) == ("1.0", "1.1", "1.1", "1.2")


def test_a_test_that_fails_on_purpose_is_not_the_bug(user, index):
    index.history("demo", [GOOD, GOOD])
    assert (
        bisect(
            user, "The path is wrong.\n" + script("def test_it():", "    demo.work()", "    assert False")
        ).exit_status
        == 3
    )


def test_a_failing_test_is_not_the_bug_of_a_test_runner(user, index):
    republish(index, "pytest")
    (user.folder / "report.md").write_text(
        "The message is ugly.\n```python\nimport pytest\nassert pytest.approx(1) == 2\n```\n"
    )
    finding = user.bisect("report.md", quick=True, package="pytest")
    assert (finding.exit_status, "may be intended" in finding.summary) == (3, True)


def test_a_skipped_test_is_not_an_error_that_the_report_leaves_unnamed(user, index):
    index.history("demo", returning(1, 1, 2))
    code = script("import unittest", "if demo.work() == 1:", "    raise unittest.SkipTest('too old')")
    assert bisect(user, f"It raises an error.\n{code}").exit_status == 3


def test_the_word_same_in_a_report_of_an_error_is_no_complaint_of_two_outputs(user, index):
    index.history("demo", returning(2, 2, 1))
    code = script("print(1)", "print(demo.work())")
    assert bisect(user, f"# It raises an error\n\nI use the same layer twice.\n{code}").exit_status == 3


def test_an_error_that_only_comes_after_the_report_may_be_its_remedy(user, index):
    index.history("demo", [GOOD, GOOD, BAD, BAD])
    text = f"Elsewhere I get:\n{ERROR}That would be nice here too:\n{script('demo.work()')}"
    assert user.bisect(save(user, text), quick=True, filed=START.date() + timedelta(days=4)).exit_status == 3


def first_report_of(kind):
    reports = (Report(seed, ["en", "es", "zh"][seed % 3]) for seed in range(1000))
    return next(each for each in reports if each.kind == kind and each.traps and each.first_fixed)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.long_after(5)
def test_a_generated_report_gets_its_true_answer(user, index, kind):
    report = first_report_of(kind)
    if kind == "pytest":
        republish(index, "pytest")
    publish(index, [report])
    result, summary = answer(user, report)
    assert result == "right", f"{summary}\n{report.text}"


def test_a_crash_is_fixed_where_the_same_line_raises_an_error(user, index):
    checks = "def work():\n    raise ValueError('the size must be positive')\n"
    crashes = "import os\ndef work():\n    os.abort()\n"
    fails_earlier = "def prepare():\n    raise ValueError('not today')\n"
    index.history("demo", ["def prepare(): pass\n" + each for each in (crashes, crashes, fails_earlier, checks)])
    finding = bisect(user, f"# Aborted (core dumped) in work\n\n{script('demo.prepare()', 'demo.work()')}")
    assert (finding.last_bad, finding.untested, finding.first_fixed) == ("1.1", ["1.2"], "1.3")
    assert "1.3 raises ValueError in place of the crash" in finding.summary


def test_with_no_symptom_only_the_year_after_the_report_is_searched(user, index):
    for number, code in enumerate(returning(1, 1, 1, 1, 1, 2)):
        index.publish("demo", f"1.{number}", code, day=150 * number)
    text = save(user, f"# A question\n\n{script('print(demo.work())')}", "1.0")
    finding = user.bisect(text, quick=True, package="demo", filed=START.date() + timedelta(days=1))
    assert (finding.exit_status, finding.summary.endswith("That is still so in 1.2.")) == (3, True)
    assert {run.build for run in finding.runs} == {"1.0", "1.1", "1.2"}


def test_a_version_that_lost_a_dot_is_still_tried_first(user, index):
    for day, (version, code) in enumerate({"0.8.3": GOOD, "0.8.4": BAD, "0.8.5": GOOD, "0.9.0": GOOD}.items()):
        index.publish("demo", version, code, day=day)
    finding = bisect(user, script("demo.work()") + ERROR, "0.84")
    assert (finding.runs[0].build, finding.first_fixed) == ("0.8.4", "0.8.5")


def test_await_outside_a_function_runs_as_in_a_notebook(user, index):
    index.history("demo", [f"async {each}" for each in (GOOD, BAD, GOOD)])
    finding = bisect(user, script("for _ in range(2):", "    x = await demo.work()") + ERROR)
    assert edges(finding) == ("1.0", "1.1", "1.1", "1.2")


def test_a_block_with_no_name_is_the_module_that_the_script_imports(user, index):
    index.history("demo", [GOOD, BAD, GOOD])
    helper = "The other file:\n```python\ndef call(function):\n    function()\n```\n"
    finding = bisect(user, script("import helpers", "helpers.call(demo.work)") + helper + ERROR)
    assert edges(finding) == ("1.0", "1.1", "1.1", "1.2")


def test_a_logged_warning_is_a_bug_only_if_some_release_lacks_it(user, index):
    logs = "import logging\ndef work():\n    logging.warning('Polisher could not start')\n"
    index.history("demo", [logs, logs, GOOD])
    quote = "It gives a warning:\n```\nWARNING:root:Polisher could not start\n```"
    text = f"# Polisher failure\n\n{script('demo.work()')}{quote}"
    assert bisect(user, text).first_fixed == "1.2"
    assert user.bisect("report.md", quick=True, package="demo", range="<1.2").exit_status == 3


def test_a_crash_in_a_native_thread_is_fixed_only_by_an_error_at_its_line(user, index):
    crashes = """import ctypes, time
def work():
    libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
    libc.pthread_create(ctypes.byref(thread), None, libc.abort, None)
    time.sleep(10)
"""
    fails_earlier, checks = "def prepare():\n    raise ValueError('not today')\n", BAD
    index.history("demo", ["def prepare(): pass\n" + each for each in (crashes, crashes, fails_earlier, checks)])
    finding = bisect(user, f"# Aborted (core dumped) in work\n\n{script('demo.prepare()', 'demo.work()')}")
    assert (finding.last_bad, finding.untested, finding.first_fixed) == ("1.1", ["1.2"], "1.3")


def test_an_error_that_an_except_clause_only_checks_is_the_bug(user, index):
    other = "def work():\n    raise KeyError('size')\n"
    melts = "def work():\n    raise ValueError('the big widget has melted')\n"
    index.history("demo", [other, other, melts, GOOD])
    code = script("try:", "    demo.work()", "except Exception as e:", "    assert 'big widget has melted' in str(e)")
    finding = bisect(user, f"# The widget does not work\n\n{code}")
    assert (finding.first_bad, finding.first_fixed) == ("1.2", "1.3")


def test_a_quoted_message_may_be_wrapped(user, index):
    index.history("demo", ["def work():\n    raise ValueError('the big widget has melted')"] * 2 + [GOOD])
    assert bisect(user, f"Hello.\n{script('demo.work()')}```\nthe big widget\nhas melted\n```").first_fixed == "1.2"


def test_a_whole_number_in_a_sentence_may_stand_for_a_float(user, index):
    index.history("demo", returning(0.0, 0.0, 2.5))
    finding = bisect(user, f"It returns 0, but it should return 2.5.\n{script('print(demo.work())')}")
    assert (finding.first_fixed, finding.quote) == ("1.2", "0")


def test_a_failed_import_is_not_the_error_that_a_report_leaves_unnamed(user, index):
    index.history("demo", ["raise RuntimeError('this needs a newer helper')\n"] * 2 + [GOOD])
    assert bisect(user, f"# An error in work\n\n{script('demo.work()')}").first_fixed is None
    assert bisect(user, f"# An error on import\n\n{script('demo.work()')}").first_fixed == "1.2"


def test_with_no_symptom_a_script_that_stops_running_is_not_followed_for_years(user, index):
    for number, code in enumerate([*returning(1, 1), *[""] * 6]):
        index.publish("demo", f"1.{number}", code, day=150 * number)
    text = save(user, f"# A question\n\n{script('print(demo.work())')}", "1.0")
    finding = user.bisect(text, quick=True, package="demo", filed=START.date() + timedelta(days=1))
    assert finding.summary.endswith("No release up to 1.2 was seen to differ.")
    assert {run.build for run in finding.runs} == {"1.0", "1.1", "1.2"}


def test_a_title_that_misses_a_check_asks_for_an_error(user, index):
    index.history("demo", [GOOD, GOOD, BAD])
    assert bisect(user, f"# work lacks validation of its size\n\n{script('demo.work()')}").first_fixed == "1.2"


def test_the_halves_of_a_loops_output_are_not_two_results(user, index):
    index.history("demo", returning("x", "x", "1"))
    code = script("for x in range(4):", "    print('size', demo.work(x))")
    finding = bisect(user, f"# The sizes differ\n\n{code}")
    assert (finding.merely_changed, "should agree" in finding.bug) == (True, False)


def test_a_title_that_says_what_cannot_be_done_speaks_of_an_error(user, index):
    index.history("demo", [BAD, BAD, GOOD])
    assert bisect(user, f"# A widget can't be polished\n\n{script('demo.work()')}").first_fixed == "1.2"


def test_each_of_several_like_calls_shows_its_value(user, index):
    index.history("demo", returning("x * 7", "x * 7", "x + 7 if x == 2 else x * 7"))
    finding = bisect(user, f"The first returns 14, but it should return 9.\n{script('demo.work(2)', 'demo.work(3)')}")
    assert (finding.first_fixed, finding.merely_changed) == ("1.2", False)


def test_an_output_of_two_words_is_no_list_of_versions(user, index):
    index.history("demo", returning(2.5, 2.5, 3.5))
    code = script("print(f'y(1.0)={demo.work()}, dy=nan')")
    assert bisect(user, f"{code}```\ny(1.0)=2.5, dy=nan\n```").quote == "y(1.0)=2.5, dy=nan"


def test_a_flag_that_the_title_names_is_turned_on(user, index):
    index.history("demo", [BAD, BAD, GOOD])
    parser = [
        "import argparse",
        "parser = argparse.ArgumentParser()",
        'parser.add_argument("--fast", action="store_true")',
    ]
    code = script(*parser, "if parser.parse_args().fast:", "    demo.work()")
    assert bisect(user, f"# FastWidget melts\n\n{code}{ERROR}").first_fixed == "1.2"
