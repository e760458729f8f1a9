"""Whatever a finding holds stays text."""

import re
import unicodedata
from xml.etree import ElementTree

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import sample_findings as samples
from firstbad.analysis.report_scripts import ImportFinding
from firstbad.model.outcome import Signature
from firstbad.output import junit, markdown, terminal
from firstbad.output.text import excerpt, one_line, printable

every_sample = pytest.mark.parametrize("make", samples.SAMPLES)
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def spans(text):
    return [child for token in PARSER.parse(text) for child in token.children or []]


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        ("\x1b[36mray::Worker\x1b[39m", "ray::Worker"),
        ("\x1b]8;;file:///x\x1b\\link\x1b]8;;\x1b\\", "link"),
        ("\x1b]0;never closed", r"\x1b]0;never closed"),
        ("\x1b\x1b[0m[2J", r"\x1b[2J"),
        ("10%\r20%\r\ndone", "10%\n20%\ndone"),
        ("a\u202eb\x00\udc80", r"a\u202eb\x00\udc80"),
        ("na\xefve\t\u754c", "na\xefve\t\u754c"),
    ],
)
def test_printable(raw, shown):
    assert printable(raw) == shown


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(st.characters(exclude_categories=())))
def test_printable_text_is_legal_xml_and_stable(raw):
    text = printable(raw)
    element = ElementTree.Element("log")
    element.text = text
    assert (ElementTree.fromstring(ElementTree.tostring(element)).text or "") == text == printable(text)


def test_an_excerpt_says_what_it_cut():
    assert excerpt("a\nb\ncdefg\n", lines=2, columns=3, from_end=True) == "[1 line cut]\nb\ncde..."
    assert excerpt("a\nb\nc", lines=1, columns=3, from_end=False) == "a\n[2 lines cut]"


@every_sample
def test_nothing_steers_the_terminal(make):
    text = terminal.render(samples.poisoned(make()), colour=False, width=100)
    assert {char for char in text if unicodedata.category(char).startswith("C")} == {"\n"}


@every_sample
def test_junit_stays_well_formed(make):
    root = ElementTree.fromstring(junit.render(samples.poisoned(make())))
    assert "<img src=x" in root.findtext("testsuite/system-out")


@every_sample
def test_markdown_keeps_its_structure_and_mentions_nobody(make):
    def structure(text):
        return [token.type for token in PARSER.parse(text)]

    hostile = markdown.render(samples.poisoned(make()))
    assert structure(hostile) == structure(markdown.render(samples.poisoned(make(), "x\ny" * 100)))
    assert {span.type for span in spans(hostile)} <= {"text", "code_inline", "strong_open", "strong_close"}
    assert not re.search(r"@|#\d|://", " ".join(span.content for span in spans(hostile) if span.type == "text"))


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("\\`*_[]()<>&~$#|!-+=.:@ \na1", min_size=1).filter(str.strip))
@example("1. a")
@example("a\\|b")
@example("__init__ a_b")
def test_markdown_reads_back_as_written(text):
    assume("##[" not in text)  # a code span has no escapes, so there the one against GitHub's runner shows
    signature = Signature(type=text, message="")
    finding = ImportFinding(signature=signature, versions={"ray": text}, missing=[text])
    inlines = [token for token in PARSER.parse(markdown.render(finding)) if token.type == "inline"]
    shown = ["".join(span.content for span in token.children) for token in inlines]
    assert f"Failure: {one_line(text)}" in shown
    assert shown.count(one_line(text)) == 2
