"""What two outputs differ in, once the baseline's noise is known."""

import random

import pytest

from firstbad.judging.outputs import Comparer
from firstbad.judging.values import Tolerance
from firstbad.model.outcome import Outcome, WatchedValue


def ran(stdout="", **more):
    return Outcome(status="pass", stdout=stdout, **more)


def taught(first, *repeats, script=""):
    comparer = Comparer(Tolerance(), None, script)
    for repeat in repeats:
        comparer.learn_noise(first, repeat)
    return comparer


@pytest.mark.parametrize(
    ("first", "again", "other", "same"),
    [
        ("2016-03-01 10:00:00", "2016-03-01 10:00:00", "2016-01-03 10:00:00", False),
        ("5d41402abc4b2a76b9719d91", "5d41402abc4b2a76b9719d91", "7d793037a0760186574b0282", False),
        ("/tmp/a/b", "/tmp/a/b", "/tmp/a/c", False),
        ("day 03", "day 03", "day 3", False),
        ("1e999 2e999", "1e999 2e999", "1e999 3e999", False),
        ("a, b", "a, b", "a,b", False),
        ("loss 0.5", "loss 0.5", "loss 0.5000001", True),
        ("<env>/lib/python3.9/x.py", "<env>/lib/python3.9/x.py", "<env>/lib/python3.11/x.py", True),
        ("0.12\n1000.0kB", "0.13\n1000.0kB", "0.11\n1.0MB", False),
        ("0.12\n42", "0.13\n42", "9e-05\n43", False),
        ("0.12\n42", "0.13\n42", "9e-05\n42", True),
        ("t=0.12s,n=5", "t=0.13s,n=5", "t=0.2s,n=6", False),
        ("at 2026-01-01 10:00:01 ok", "at 2026-01-01 10:00:02 ok", "at 2026-01-02 11:30:00 ok", True),
        ("<A at 0x7f01> 1", "<A at 0x7fab> 1", "<A at 0x55cd> 1", True),
        ("got [1, 2] of 5", "got [1, 7, 3] of 5", "got [9] of 5", True),
        ("got [1, 2] of 5", "got [1, 7, 3] of 5", "got [9] of 6", False),
        ("step 0\nstep 1\nbest 5", "step 0\nstep 1\nstep 2\nbest 5", "step 0\nbest 5", True),
        ("step 0\nstep 1\nbest 5", "step 0\nstep 1\nstep 2\nbest 5", "step 0\nbest 6", False),
        ("0\n1\n42", "0\n1\n2\n3\n42", "0\n42", True),
        ("0\n1\n42", "0\n1\n2\n3\n42", "0\n43", False),
        ("7\n0.1\n0.2", "7\n0.3", "8\n0.4\n0.5\n0.6", False),
        ("pear\nfig\ndone: 1", "plum\ndone: 1", "kiwi\nlime\ndate\ndone: 1", True),
        ("a 1\nb 0.3", "b 0.2\na 1", "b 0.7\na 1", True),
        ("a 1\nb 0.3", "b 0.2\na 1", "b 0.7\na 2", False),
        ("a", "a", "a\nb", False),
        ("", "x", "y", True),
    ],
)
def test_only_what_varies_is_noise(first, again, other, same):
    assert (taught(ran(first), ran(again)).output_differences(ran(first), ran(other)) == []) == same


def printer(chance):
    """A script whose output is noisy in several ways, and holds one result."""
    parts = [
        lambda run: [f"{run.random()}"],
        lambda run: [f"took {run.random():.6f} s at 0x{run.getrandbits(40):x}"],
        lambda run: [f"epoch {number} loss {run.random()}" for number in range(run.randint(1, 30))],
        lambda run: [f"drew {[run.random() for _ in range(run.randint(1, 30))]}"],
        lambda run: ["a steady line"],
    ]
    chosen = chance.sample(parts, chance.randint(1, len(parts)))
    place, form = chance.randint(0, len(chosen)), chance.choice(["{}", "result {}", "{}kB"])

    def output(result):
        lines = [part(chance) for part in chosen]
        lines.insert(place, [form.format(result)])
        return ran("\n".join(line for part in lines for line in part))

    return output


def test_noise_neither_hides_a_result_nor_passes_for_one():
    for seed in range(200):
        output = printer(random.Random(seed))
        first = output(42)
        comparer = taught(first, output(42), output(42), output(42))
        assert comparer.output_differences(first, output(42)) == [], seed
        assert comparer.output_differences(first, output(43)) != [], seed


def test_what_is_set_aside_is_listed():
    comparer = taught(ran("took 0.1 s\nstep 1\ngot [1] ok"), ran("took 0.2 s\nstep 1\nstep 2\ngot [2, 3] ok"))
    assert comparer.describe_noise() == ["output like 'took … s'", "output like 'got […] ok'", "output like 'step …'"]


@pytest.mark.parametrize(
    ("script", "one", "other", "same"),
    [
        ("print(demo.__version__)", "1.0", "1.1", True),
        ("print(demo.__version__, x)", "1.0 1.0", "1.1 1.0", True),
        ("print(demo.__version__, x)", "1.0 1.0", "1.1 1.2", False),
        ("print(demo.__version__, x)", "1.1", "1.0", False),
        ("print(demo.LOSS)", "1.0", "1.1", False),
        ("about()", "dep 2.0.0+cpu.", "dep 2.1.0rc1.", True),
    ],
)
def test_a_printed_version_is_no_change(script, one, other, same):
    left = ran(one, versions={"demo": "1.0", "dep": "2.0.0"})
    right = ran(other, versions={"demo": "1.1", "dep": "2.1.0rc1"})
    comparer = taught(left, left, script=script)
    assert (comparer.output_differences(left, right) == []) == same
    assert not same or comparer.describe_noise()[0].startswith("the version of ")


def test_a_watched_text_is_masked_only_where_it_varies():
    def watching(text):
        return ran(values={"x": WatchedValue(kind="text", value=text)})

    one, other = (watching(f"UUID('{digit * 8}-1111-5111-8111-111111111111')") for digit in "ab")
    assert len(taught(one, one).value_differences(one, other)) == 1
    first = watching("Box(1, <f at 0x7f0000aa>)")
    comparer = taught(first, watching("Box(1, <f at 0x7f0000bb>)"))
    assert comparer.value_differences(first, watching("Box(1, <f at 0x7f0000cc>)")) == []
    assert len(comparer.value_differences(first, watching("Box(2, <f at 0x7f0000cc>)"))) == 1


@pytest.mark.parametrize(("other", "runs", "same"), [("loss 5\nloss 6\nok", 2, True), ("loss 5\nbad", 0, False)])
def test_a_difference_in_the_number_of_noisy_lines_takes_more_runs(other, runs, same):
    first, repeats = ran("loss 1\nok"), [ran("loss 3\nok"), ran("loss 4\nloss 7\nloss 8\nok"), ran("loss 9\nok")]
    comparer = taught(first, ran("loss 2\nok"))
    comparer.learn_more_noise(first, [ran(other)], lambda: repeats.pop(0))
    assert (3 - len(repeats), not comparer.output_differences(first, ran(other))) == (runs, same)


def test_a_line_count_that_varies_only_on_the_other_side_takes_more_runs():
    good, bad, bad_again = ran("loss 1\nok"), ran("loss 2\nwrong"), ran("loss 3\nloss 4\nwrong")
    comparer = taught(good, ran("loss 5\nok"))
    comparer.learn_noise(bad, bad_again)
    comparer.learn_more_noise(good, [bad, bad_again], lambda: ran("loss 6\nloss 7\nloss 8\nok"))
    assert comparer.output_differences(good, ran("loss 9\nloss 10\nok")) == []
    assert [each.right for each in comparer.output_differences(good, bad_again)] == ["wrong"]
