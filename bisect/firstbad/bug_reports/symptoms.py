"""Works out a report's symptoms from its text and from the outputs that it quotes."""

import ast
import re
from collections.abc import Sequence

from firstbad.bug_reports import prose
from firstbad.bug_reports.quotes import QuotedOutput
from firstbad.bug_reports.traceback_layouts import ERROR_NAME
from firstbad.judging.printing import normalise_line_ends
from firstbad.model.options import Symptom
from firstbad.model.python import parse_leniently

FAILED_CHECK = Symptom(kind="error", seen="AssertionError", from_script=True)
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


def expected_output(quotes: Sequence[QuotedOutput]) -> str:
    """Return the output that the report expects in place of its error, or "" if it gives none."""
    wanted = (quote.text for quote in quotes if quote.mark == "expected")
    return next((text for text in wanted if all(map(prose.as_output, text.splitlines()))), "")


def failure_symptoms(text: str, wants_an_error: bool) -> list[Symptom]:
    """Find the error, warning, crash or hang that a report without a traceback describes in words."""
    symptoms = []
    if not wants_an_error and (error := _named_error(text)):
        symptoms.append(Symptom(kind="error", seen=error))
    if _SPEAKS_OF_WARNINGS.search(text) and (warning := _WARNING.search(text)):
        symptoms.append(Symptom(kind="warning", seen=warning[1].strip()))
    if _CRASH.search(text):
        symptoms.append(Symptom(kind="crash"))
    if _HANG.search(text):
        symptoms.append(Symptom(kind="hang"))
    return symptoms


def _named_error(text: str) -> str | None:
    """Return the error that the text mentions, with its message if it quotes one."""
    if error := _WITH_MESSAGE.search(text) or _RAISES.search(text):
        return _trim_to_quotes(error)
    quoted = ((re.search(message, text), name) for message, name in _TYPE_BY_MESSAGE.items())
    return next((f"{name}: {found[0]}" for found, name in quoted if found), None)


def _trim_to_quotes(error: re.Match[str]) -> str:
    """Return the matched error, cut at its closing quote if the sentence goes on after it."""
    is_quoted = error.string[: error.start(1)].endswith('"') and error[1].count('"') % 2 == 1
    return (error[1].rpartition('"')[0] if is_quoted else error[1]).strip(' "')


def guess_symptoms(text: str, script: str, wants_an_error: bool) -> list[Symptom]:
    """Guess the symptom of a report that quotes no error or output.

    The last resort is an empty output symptom. No run matches it, so an unrelated failure is not taken for the bug.
    """
    if re.search(r"(?m)^[^#\n]*\bassert(?! False| 0\b)", script):
        return [FAILED_CHECK]
    says_it_fails = _FAILS.search(text) and not wants_an_error
    return [Symptom(kind="error" if says_it_fails else "output")]


def ends_in_a_check(script: str) -> bool:
    """Whether the last statement of a script is an `assert`, or a call such as `assert_allclose`."""
    match parse_leniently(script).body[-1:]:
        case [ast.Assert()]:
            return True
        case [ast.Expr(ast.Call(function))]:
            return ast.unparse(function).rpartition(".")[2].startswith("assert")
    return False


def wrong_outputs(quotes: Sequence[QuotedOutput]) -> list[QuotedOutput]:
    """Choose the quoted outputs that show the bug.

    Those that the report singles out come first, then those in snippets that it calls wrong, then any not called right.
    """
    seen = [quote for quote in quotes if quote.mark in ("wrong", None)]
    if singled_out := [quote for quote in seen if quote.is_singled_out]:
        return singled_out + [quote for quote in seen if quote.mark and not quote.statement]
    wrong_snippets = {quote.snippet for quote in seen if quote.mark and quote.statement}
    return [quote for quote in seen if quote.mark or quote.snippet in wrong_snippets or not wrong_snippets][
        -_MOST_OUTPUTS:
    ]


def output_symptom(wrong: QuotedOutput, quotes: Sequence[QuotedOutput], title: str, should_raise: bool) -> Symptom:
    """Make the symptom for one wrong output, with the expected output from `quotes` that best belongs to it."""
    wanted = [
        each
        for each in quotes
        if each.mark == "expected" and normalise_line_ends(each.text) != normalise_line_ends(wrong.text)
    ]
    statement = last_statement(wrong.statement)
    for_statement = [each for each in wanted if each.statement and last_statement(each.statement) == statement]
    for_no_statement = [each for each in wanted if not each.statement]
    nearest = for_statement or [each for each in for_no_statement if each.snippet is wrong.snippet] or for_no_statement
    expected = nearest[0].text if nearest else ""
    return Symptom(
        kind="output",
        seen=wrong.text,
        expected=expected,
        should_raise=should_raise,
        spaces_count=not expected and bool(_SPACING.search(title)),  # an expected output shows by itself what counts
        statement=statement,
    )


def last_statement(source: str) -> str:
    """Return the last statement in the form that a run records, or "" if it has a body that does the printing."""
    body = parse_leniently(source).body
    return ast.unparse(body[-1]) if body and not hasattr(body[-1], "body") else ""
