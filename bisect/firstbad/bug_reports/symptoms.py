"""Works out what kind of bug a report speaks of: an error, a hang, a crash, a warning, or two results that differ."""

import re
from collections.abc import Sequence

from firstbad.bug_reports import words
from firstbad.bug_reports.traceback_layouts import ERROR_NAME
from firstbad.bug_reports.transcripts import shows_an_error
from firstbad.model.options import Symptom
from firstbad.model.redaction import redact

_FEWEST_SENTENCES = 3
_NAMED_ERROR = re.compile(
    rf"(?<![\w.])(?<!except )(?![\w.]{{0,200}}Warning\b|Error\b|Exception\b)(?=\w{{1,80}}\.|[A-Z]\w\w)({ERROR_NAME})\b",
    re.ASCII,
)


def with_kinds_of_bug(quotes: Sequence[Symptom], title: str, error: str) -> list[Symptom]:
    """Return a report's symptoms: the kinds of bug that it speaks of, and then its passages.

    `error` is the root cause of the traceback that it complains of, if it has one.
    """
    sentences = [title, *(each.seen for each in quotes if each.kind == "text" and "\n" not in each.seen)]
    wishes = [each for each in sentences if words.wants_an_error(each)]
    wishes += [title] if words.mentions(title, "unchecked") else []
    told = "\n".join(each for each in sentences if each not in wishes and words.role_before(each) != "expected")
    shown = "\n".join(each.seen for each in quotes if each.role in ("wrong", "shown"))
    if error.startswith("KeyboardInterrupt"):  # the reporter gave up waiting
        kinds = [Symptom(kind="hang")]
    elif error:
        kinds = [Symptom(kind="error", seen=error, role="wrong" if _is_understood(sentences) else "shown")]
    else:
        kinds = _error_in_words(told, bool(wishes))
    if words.mentions(f"{title}\n{shown}", "crashes"):
        kinds.append(Symptom(kind="crash"))
    if hangs := next((each for each in told.split("\n") if words.mentions(each, "hangs")), None):
        kinds.append(Symptom(kind="hang", seen=hangs))
    if words.mentions("\n".join(sentences), "warns"):
        kinds.append(Symptom(kind="warning"))
    if differs := next(filter(words.compares_results, sentences), None):
        kinds.append(Symptom(kind="disagreement", seen=differs, role="wrong" if differs == title else "shown"))
    whole = Symptom(
        kind="title",
        seen=redact(title),
        role="shown",
        should_raise=bool(wishes) and not error,
        spaces_count=words.mentions(title, "spacing"),
        order_counts=words.mentions("\n".join(sentences), "order"),
        intermittent=words.mentions("\n".join(sentences), "intermittent"),
    )
    return list(dict.fromkeys([whole, *kinds, *quotes]))


def _is_understood(sentences: list[str]) -> bool:
    """Whether a report is in a language whose words we know, or is short and may be in English."""
    text = "\n".join(each for each in sentences if not shows_an_error(each))
    has_a_known_word = words.mentions(text, "expected", "wrong", "right", "fails", "raises", "gives", "turn", "link")
    return has_a_known_word or (len(sentences) < _FEWEST_SENTENCES and text.isascii())


def _error_in_words(told: str, wants_an_error: bool) -> list[Symptom]:
    """Return the error that a report without a traceback names, or an unnamed one if it says that something fails."""
    complaints = "\n".join(each for each in told.split("\n") if words.overall_rating(each) != "good")
    if wants_an_error:
        return []
    title, *others = complaints.split("\n")
    telling = [title, *(each for each in others if words.mentions(each, "raises", "fails", "gives"))]
    if named := _NAMED_ERROR.search("\n".join(telling)):
        return [Symptom(kind="error", seen=named[1])]
    if words.mentions(complaints, "raises"):
        return [Symptom(kind="error")]
    # These words are also used of a wrong output.
    fails = (words.overall_rating(complaints) and _fails(complaints)) or words.mentions(title, "unable")
    return [Symptom(kind="error", role="shown")] if fails else []


def _fails(text: str) -> bool:
    return words.mentions(text, "fails") or (words.mentions(text, "negation") and words.mentions(text, "right"))
