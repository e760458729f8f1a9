"""From all that a report quotes, to the symptoms that it complains of."""

import ast
import re
from collections.abc import Sequence

from firstbad.bug_reports import prose
from firstbad.bug_reports.quotes import Quote
from firstbad.bug_reports.traceback_layouts import ERROR_NAME
from firstbad.judging.printing import as_printed
from firstbad.model.options import Symptom
from firstbad.model.python import parse_leniently

_MOST_OUTPUTS = 12
_AN_ERROR = r"(?<![\w.])(?![\w.]{0,200}Warning\b)(?=\w{1,80}\.|[A-Z]\w{2})" + ERROR_NAME
_WITH_MESSAGE = re.compile(rf"({_AN_ERROR}: [^\n`]{{3,300}})")
_RAISES = re.compile(
    rf"\b(?:raises|throws|raised|thrown|fails with|results in|causes|gives|get) (?:an? )?`*({_AN_ERROR})"
)
# The interpreter's own messages, which people quote without their type.
_TYPE_BY_MESSAGE = {
    r"(?:module '[\w.]+'|'\w+' object) has no attribute '\w+'": "AttributeError",
    r"cannot import name '\w+'": "ImportError",
    r"[\w.]{1,80}\(\) got an unexpected keyword argument '\w+'": "TypeError",
}
_FAILS = re.compile(r"\b(?:raises|throws|crash(?:es|ed)?|fail(?:s|ed)|errors|an (?:error|exception)|blows? up)\b", re.I)
_WARNING = re.compile(r"\b([A-Z]\w{0,60}Warning: [^\n`]{3,300})")
_SPEAKS_OF_WARNINGS = re.compile(r"\b[Ww]arn(?:ings?|s)\b(?![.:]\S)|\BWarnings?\b(?![:,])")
_CRASH = re.compile(
    r"Segmentation fault|Fatal Python error|\bSIG(?:SEGV|ABRT)\b|core dumped|\bsegfault|Check failure stack", re.I
)
_HANG = re.compile(
    r"\b(?:hangs?|hanging|deadlocks?|freezes|infinite loop|(?:runs|takes|loops) forever"
    r"|(?:never|does not|doesn't) (?:returns?|finish(?:es)?|ends?|terminates?)(?! (?:the|an?|it|any\w*)\b))\b",
    re.I,
)
_SPACING = re.compile(
    r"\b(?:white ?spaces?|spacing|indentation"
    r"|(?:trailing|leading|extra|missing|double|stray|spurious|redundant) (?:spaces?|newlines?|line breaks?))\b",
    re.I,
)
_COUNT = r"(?:\d+|once|twice|one|two|three|four|five|six|seven|eight|nine|ten|twenty|a few)"
_INTERMITTENT = re.compile(
    r"\b(?:intermittent\w*|flak[ye]\w*|sporadic\w*|non-?determinis\w*|sometimes|occasional\w*|at random|randomly"
    r"|race condition|now and (?:then|again)|from time to time|once in a while|every (?:so often|other|few)"
    r"|(?:\w+n't|not) (?:\w+ )?(?:always|every (?:time|run)|consistently|reliably)"
    r"|(?:some|most|half|\d+ ?%) (?:of )?(?:the )?(?:time|runs)"
    rf"|{_COUNT} (?:runs?|times?|tries) (?:in|of|out of) {_COUNT}"
    rf"|{_COUNT} (?:in|of|out of) {_COUNT} (?:runs|times|tries))\b",
    re.I,
)


def says_intermittent(text: str) -> bool:
    return bool(_INTERMITTENT.search(text))


def expected_output(quotes: Sequence[Quote]) -> str:
    """The value that a report of an error wants to see in its place, if it gives one."""
    wishes = (quote.text for quote in quotes if quote.mark == "wished")
    return next((wish for wish in wishes if all(map(prose.as_output, wish.splitlines()))), "")


def of_failure(text: str) -> list[Symptom]:
    """For a report with no traceback: an error that it names in passing, a warning, a crash or a hang."""
    symptoms = []
    if not prose.wants_an_error(text) and (error := _named_error(text)):
        symptoms.append(Symptom(kind="error", seen=error))
    if _SPEAKS_OF_WARNINGS.search(text) and (warning := _WARNING.search(text)):
        symptoms.append(Symptom(kind="warning", seen=warning[1].strip()))
    if _CRASH.search(text):
        symptoms.append(Symptom(kind="crash"))
    if _HANG.search(text):
        symptoms.append(Symptom(kind="hang"))
    return symptoms


def _named_error(text: str) -> str | None:
    if error := _WITH_MESSAGE.search(text) or _RAISES.search(text):
        return _within_its_quotes(error)
    quoted = ((re.search(message, text), name) for message, name in _TYPE_BY_MESSAGE.items())
    return next((f"{name}: {found[0]}" for found, name in quoted if found), None)


def _within_its_quotes(error: re.Match[str]) -> str:
    """The sentence may go on after them."""
    is_quoted = error.string[: error.start(1)].endswith('"') and error[1].count('"') % 2 == 1
    return (error[1].rpartition('"')[0] if is_quoted else error[1]).strip(' "')


def of_vague(text: str, script: str) -> list[Symptom]:
    """For one that quotes nothing. The empty output is never seen, so that no failure is taken in its place."""
    if re.search(r"(?m)^[^#\n]*\bassert(?! False| 0\b)", script):
        return [Symptom(kind="error", seen="AssertionError", from_script=True)]
    says_it_fails = _FAILS.search(text) and not prose.wants_an_error(text)
    return [Symptom(kind="error" if says_it_fails else "output")]


def faulty(quotes: Sequence[Quote]) -> list[Quote]:
    """Those that the report singles out as wrong; else those of blocks that it calls wrong; else all but the right."""
    seen = [quote for quote in quotes if quote.mark in ("wrong", None)]
    if singled_out := [quote for quote in seen if quote.is_singled_out]:
        return singled_out + [quote for quote in seen if quote.mark and not quote.statement]
    blamed = {quote.snippet for quote in seen if quote.mark and quote.statement}
    return [quote for quote in seen if quote.mark or quote.snippet in blamed or not blamed][-_MOST_OUTPUTS:]


def of_output(wrong: Quote, quotes: Sequence[Quote], title: str, should_raise: bool) -> Symptom:
    wishes = [each for each in quotes if each.mark == "wished" and as_printed(each.text) != as_printed(wrong.text)]
    statement = normal_form(wrong.statement)
    tied = [each for each in wishes if each.statement and normal_form(each.statement) == statement]
    loose = [each for each in wishes if not each.statement]
    nearest = tied or [each for each in loose if each.snippet is wrong.snippet] or loose
    expected = nearest[0].text if nearest else ""
    return Symptom(
        kind="output",
        seen=wrong.text,
        expected=expected,
        should_raise=should_raise,
        spaces_count=not expected and bool(_SPACING.search(title)),  # an expected output shows by itself what counts
        statement=statement,
    )


def normal_form(source: str) -> str:
    """Of the last statement, as a run names it. One with a body is left open, since its parts do the printing."""
    body = parse_leniently(source).body
    return ast.unparse(body[-1]) if body and not hasattr(body[-1], "body") else ""
