"""What a report's headings and its script say outranks its wording."""

import pytest

from reading import failures_in, followed, outputs_in, parse

SCRIPT = "```python\nimport gadget\nprint(gadget.size(9))\n```\n"
ERROR = '```\nTraceback (most recent call last):\n  File "a.py", line 2, in <module>\nValueError: too large\n```\n'


@pytest.mark.parametrize("heading", ["### Expected behavior", "**Expected results**", "## Expected output:"])
def test_an_error_that_is_expected_is_not_the_bug(heading):
    text = f"# No check\n\n{SCRIPT}\n### Actual\n\n```\n9 kB\n```\n\n{heading}\n\nLike this:\n\n{ERROR}"
    assert (outputs_in(text, "wrong"), failures_in(text)) == ([("9 kB", "wrong")], [])
    assert parse(text).signature is None


@pytest.mark.parametrize(
    "lead", ["### Expected behavior\n\nA size, but I get:", "### What happened + What you expected to happen"]
)
def test_an_error_that_only_follows_an_expectation_is_the_bug(lead):
    assert failures_in(f"# It fails\n\n{SCRIPT}\n{lead}\n\n{ERROR}")[0] == ("error", "ValueError: too large")


def test_what_stands_under_versions_is_neither_script_nor_symptom():
    session = "```\nIn [1]: import platform\n\nIn [2]: platform.system()\nOut[2]: 'Linux'\n```\n"
    before = parse(f"# Wrong\n\n### Versions / Dependencies\n\n{session}\n### Reproduction script\n\n{SCRIPT}")
    assert [each.source for each in before.readings if "gadget" not in each.source] == []
    assert not any("Linux" in symptom.seen for each in before.readings for symptom in each.symptoms)
    after = f"# Wrong\n\n{SCRIPT}\n```\n8 kB\n```\n\n### Versions\n\n```\nCollecting information...\nOS: Ubuntu\n```\n"
    assert outputs_in(after) == [("8 kB", "shown")]
    assert parse(f"# Wrong\n\n### Environment\n\n{SCRIPT}").readings


def test_a_number_in_a_sentence_is_no_output():
    assert outputs_in(f"# Wrong\n\nIt should double. But it gets 4 times.\n\n{SCRIPT}") == []


def test_another_persons_comment_is_not_the_complaint():
    thread = f"ann commented\n\nIt is wrong.\n\n{SCRIPT}\n{{}} commented\n\nI get:\n\n{ERROR}"
    assert parse(thread.format("bob")).signature is None
    assert parse(thread.format("ann")).signature.type == "ValueError"


@pytest.mark.parametrize("call", ['print("rows after", gadget.count())', 'print(f"rows after {gadget.count()}")'])
def test_a_comment_that_begins_as_its_print_does_is_output(call):
    text = f"# Wrong\n\n```python\nimport gadget\n{call}  # rows after 10\n```\n"
    assert (followed(text, "rows after 10"), followed(text, "rows after 5")) == ([("rows after 10",)], [])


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
        (
            "It fails on cuda but succeeds on cpu\n\n```\nx = 1\n```\nWith `cpu` there is no error.\ngadget 2.4.1",
            "2.4.1",
            None,
        ),
        ("gadget version (e.g. 1.0):", None, None),
        ("### Gadget Version\n\nv2.9.0-rc2-42-g0123456789a 2.9.0", "2.9.0", None),
        ("With `cpu` there is no error.\n\ngadget version: 2.4.1", "2.4.1", None),
    ],
)
def test_neither_a_requirement_nor_a_nearby_sentence_decides_the_version(words, bad, good):
    report = parse(f"# Wrong\n\n{SCRIPT}\n{words}\n")
    assert (report.versions.get("gadget"), report.good_versions.get("gadget")) == (bad, good)
