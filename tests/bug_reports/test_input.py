"""Saved reports, standard input, and text that is no report at all."""

import ast
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.utils import canonicalize_name
from packaging.version import Version

from firstbad.bug_reports import load
from firstbad.model.errors import InputError
from reading import notes_of, parse, script_of

SCRIPT = "import gadget\nassert gadget.go('é')\n"
BODY = f"Gadget version: 2.5.1\n\n```python\n{SCRIPT}```\n"
ISSUE = {"title": "Go fails", "number": 4, "html_url": "https://example.org/acme/gadget/issues/4"}
COMMENT = {"user": {"login": "ann"}, "body": BODY.replace("\n", "\r\n")}

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_or_standard_input(tmp_path, monkeypatch, encoding):
    data = BODY.replace("\n", "\r\n").encode(encoding)
    (tmp_path / "report").write_bytes(data)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert load(str(tmp_path / "report")) == load("-") == BODY


@pytest.mark.parametrize(
    "documents",
    [
        [{**ISSUE, "body": BODY, "comments": 3}],
        [{**ISSUE, "body": None, "comments": [{"author": None, "body": BODY}]}],
        [[{**ISSUE, "body": "See below."}, COMMENT]],
        [{**ISSUE, "body": ""}, [{"body": None}], [COMMENT]],
    ],
)
def test_githubs_json(tmp_path, documents):
    (tmp_path / "issue").write_text("\n".join(map(json.dumps, documents)))
    report = parse(load(str(tmp_path / "issue")))
    assert (report.title, report.project, script_of(report)) == ("Go fails", "gadget", SCRIPT)
    assert report.versions == {"gadget": "2.5.1"}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b" \n", "empty"),
        (b"\x89PNG\0\0", "not (a )?text"),
        (b'{"message": "Not Found"}', "not that of a GitHub issue"),
        (b'{"title": "a", "body": "b",}', "JSON is damaged.*line 1"),
        (b"<!DOCTYPE html><html>", "HTML"),
        (b"x" * (5 * 2**20 + 1), "larger than 5 MB"),
    ],
    ids=["empty", "binary", "json", "damaged", "html", "large"],
)
def test_input_that_is_not_a_report_is_refused(tmp_path, monkeypatch, data, message):
    (tmp_path / "report").write_bytes(data)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    for source in (str(tmp_path / "report"), "-"):
        with pytest.raises(InputError, match=message):
            load(source)


def test_a_long_log_does_not_hide_what_surrounds_it():
    report = parse(f"```python\n{SCRIPT}```\n```\n" + "step\n" * 50_000 + "```\nGadget version: 2.5.1")
    assert (script_of(report), report.versions) == (SCRIPT, {"gadget": "2.5.1"})
    assert "very long" in notes_of(report)[0]


PIECES = [
    *(
        "```",
        "```python\n",
        "\n",
        "\n\n",
        " ",
        "    ",
        "> ",
        ">>> ",
        "... ",
        "In [1]: ",
        "# ",
        "- ",
        "`",
        "|",
    ),
    *("import gadget\n", "gadget.go()\n", "x = (", ")", "[", '"""', "'", "\\", "def test_a():\n", "@", "a."),
    *("Traceback (most recent call last):", 'File "a.py", line 1, in f', "KeyError: 1", "----> 1 "),
    *("KeyError   Traceback (most recent call last)\n", "╭─ Traceback (most recent call last) ─╮\n", "│ "),
    *("During handling of the above exception, another exception occurred:", "ray::A.b() (pid=1)"),
    *("numpy", "==", "1.2.3", "1.", " version: ", "Python ", "works in ", " but ", ", ", "from ", " to "),
    *(
        "python -c '",
        "python <<END\n",
        "<pre>",
        "<!--",
        "\nann commented\n",
        "\0",
        "\ud800",
        "\x0c",
        "é",
        "٣",
    ),
]


def check_consistent(report):
    assert (script_of(report) is None) == bool(report.missing)
    assert script_of(report) is None or ast.parse(script_of(report)).body
    for name, version in [*report.versions.items(), *report.good_versions.items()]:
        assert name == canonicalize_name(name, validate=True) != "python"
        assert str(Version(version)) == version


@seeded
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=40).map("".join))
def test_any_text_gives_a_consistent_report(text):
    check_consistent(parse(f"acme / gadget\n\n# Title #1\n\n{text}"))


@seeded
@given(st.lists(st.sampled_from(["It fails.", "go() is slow, if you ask me:", "## Notes", "- a", "@ann hi"])))
def test_prose_around_a_script_does_not_change_it(lines):
    prose = "\n\n".join(lines)
    assert script_of(parse(f"{prose}\n\n{SCRIPT}\n{prose}")) == SCRIPT


@pytest.mark.parametrize(
    "unit",
    [*PIECES, "> # a\nb\n", "x = (\n", "-", "1+", "numpy 1.2 ", "should be ", "`f(1)` gives ", "\nf()\n# 1", "\n# 1"],
    ids=ascii,
)
def test_long_repetition_gives_a_consistent_report(unit):
    """A pattern that backtracks without end would never get through these."""
    check_consistent(parse("import gadget\nx = " + unit * (30_000 // len(unit)) + "1\n```"))
