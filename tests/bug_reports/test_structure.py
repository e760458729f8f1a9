"""What a report's headings and its script say outranks its wording."""

import pytest

from reading import parse

SCRIPT = "```python\nimport gadget\nprint(gadget.size(9))\n```\n"
ERROR = '```\nTraceback (most recent call last):\n  File "a.py", line 2, in <module>\nValueError: too large\n```\n'


def symptoms(text):
    return [(each.kind, each.seen, each.expected, each.should_raise) for each in parse(text).readings[0].symptoms]


@pytest.mark.parametrize("heading", ["### Expected behavior", "**Expected results**", "## Expected output:"])
def test_an_error_that_is_expected_is_not_the_bug(heading):
    text = f"# No check\n\n{SCRIPT}\n### Actual\n\n```\n9 kB\n```\n\n{heading}\n\nLike this:\n\n{ERROR}"
    assert symptoms(text) == [("output", "9 kB", "", True)]
    assert parse(text).signature is None


@pytest.mark.parametrize(
    "lead", ["### Expected behavior\n\nA size, but I get:", "### What happened + What you expected to happen"]
)
def test_an_error_that_only_follows_an_expectation_is_the_bug(lead):
    assert symptoms(f"# It fails\n\n{SCRIPT}\n{lead}\n\n{ERROR}")[0][:2] == ("error", "ValueError: too large")


def test_what_stands_under_versions_is_neither_script_nor_symptom():
    session = "```\nIn [1]: import platform\n\nIn [2]: platform.system()\nOut[2]: 'Linux'\n```\n"
    before = parse(f"# Wrong\n\n### Versions / Dependencies\n\n{session}\n### Reproduction script\n\n{SCRIPT}")
    assert [each.source for each in before.readings if "gadget" not in each.source] == []
    assert not any(symptom.seen for each in before.readings for symptom in each.symptoms)
    after = f"# Wrong\n\n{SCRIPT}\n```\n8 kB\n```\n\n### Versions\n\n```\nCollecting information...\nOS: Ubuntu\n```\n"
    assert symptoms(after) == [("output", "8 kB", "", False)]
    assert parse(f"# Wrong\n\n### Environment\n\n{SCRIPT}").readings


@pytest.mark.parametrize("check", ["assert gadget.size(9) == 2", "gadget.testing.assert_close(gadget.size(9), 2)"])
def test_the_scripts_own_check_outranks_a_number_in_a_sentence(check):
    report = parse(f"# Wrong\n\nIt should double. But it gets 4 times.\n\n```python\nimport gadget\n{check}\n```\n")
    assert [(each.seen, each.from_script) for each in report.readings[0].symptoms] == [("AssertionError", True)]


@pytest.mark.parametrize("call", ['print("rows after", gadget.count())', 'print(f"rows after {gadget.count()}")'])
def test_a_comment_that_begins_as_its_print_does_is_output(call):
    assert symptoms(f"# Wrong\n\n```python\nimport gadget\n{call}  # rows after 10\n```\n")[0][1] == "rows after 10"


def test_a_script_of_many_blocks_keeps_its_end():
    steps = ["import gadget\nbox = gadget.Box()", *(f"box.add({number})" for number in range(30)), "box.close()"]
    text = "# It fails\n\n" + "\nThen:\n".join(f"```python\n{step}\n```\n" for step in steps) + ERROR
    source = parse(text).readings[0].source
    assert (source.count("box.add"), source.endswith("box.close()\n")) == (30, True)


@pytest.mark.parametrize(
    ("words", "variables"),
    [
        ("Running with env variable: GADGET_MODE=1", [{"GADGET_MODE": "1"}, {}]),
        ("```sh\nGADGET_MODE='fast' python a.py\n```", [{"GADGET_MODE": "fast"}, {}]),
        ("```\n$ export GADGET_MODE=1 GADGET_HOME=/home/me API_TOKEN=abc\n```", [{"GADGET_MODE": "1"}, {}]),
        ("It works with the environment variable GADGET_MODE=1.", [{}]),
        ("My settings have USE_TZ=True.", [{}]),
    ],
)
def test_a_variable_that_the_report_sets_is_tried_first(words, variables):
    assert [each.env for each in parse(f"# It fails\n\n{words}\n\n{SCRIPT}{ERROR}").readings] == variables


@pytest.mark.parametrize(
    ("words", "bad", "good"),
    [
        ("Our requirements have gadget>=1.2.0.", None, None),
        ("It fails with gadget>=1.2.0.", "1.2.0", None),
        ("With `cpu` there is no error.\n\ngadget version: 2.4.1", "2.4.1", None),
    ],
)
def test_neither_a_requirement_nor_a_nearby_sentence_decides_the_version(words, bad, good):
    report = parse(f"# Wrong\n\n{SCRIPT}\n{words}\n")
    assert (report.versions.get("gadget"), report.good_versions.get("gadget")) == (bad, good)
