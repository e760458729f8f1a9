"""The ways to read a report: each is a script, and what it should be seen to do. Only a run can choose among them."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from firstbad.bug_reports import echoing, needs, prose
from firstbad.bug_reports.completion import Completer
from firstbad.bug_reports.quotes import Quote
from firstbad.bug_reports.script import Assembler, Candidate, notes_on_choice, why_none, with_preamble
from firstbad.bug_reports.snippets import FROM_COMMAND, Snippet
from firstbad.bug_reports.symptoms import (
    expected_output,
    faulty,
    normal_form,
    of_failure,
    of_output,
    of_vague,
    says_intermittent,
)
from firstbad.model.options import Symptom
from firstbad.model.records import Rewrite
from firstbad.model.redaction import redact

_MOST_SCRIPTS = 4
_MOST_READINGS = 8


@dataclass(frozen=True)
class Reading:
    source: str
    symptoms: list[Symptom]
    notes: list[str] = field(default_factory=list)
    rewrites: list[Rewrite] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    example: str = ""  # where `source` only runs each build's own file: that of the reported release


def of(readings: list[Reading], completer: Completer, traceback: str) -> list[Reading]:
    """The likeliest comes once more at the end, with no set-up, which may be the very thing that hides its bug."""
    displays = [*completer.prelude.displays, echoing.PLAINLY]
    shown_otherwise = [variant for reading in readings for variant in _displayed(reading, displays, traceback)]
    return [_set_up(reading, completer) for reading in (*readings, *shown_otherwise)] + readings[:1]


def _displayed(reading: Reading, displays: list[str], traceback: str) -> Iterator[Reading]:
    """The reporter's console may have shown values otherwise than by `repr`, or have failed in showing one."""
    source = reading.source
    if "IPython/core/formatters" in traceback.replace("\\", "/"):
        source = echoing.echoed(source.rstrip()) + "\n"
    elif not any(symptom.kind == "output" and symptom.seen for symptom in reading.symptoms):
        return
    for display in displays:
        if (shown := echoing.displayed(source, display)) != source:
            symptoms = [_under(display, symptom) for symptom in reading.symptoms]
            change = Rewrite(old=echoing.AT_THE_PROMPT, new=display, why="as the reporter's console showed values")
            yield Reading(shown, symptoms, reading.notes, [*reading.rewrites, change])


def _under(display: str, symptom: Symptom) -> Symptom:
    statement = normal_form(echoing.displayed(symptom.statement, display))
    return symptom.model_copy(update={"statement": statement})


def _set_up(reading: Reading, completer: Completer) -> Reading:
    setup = completer.setup_for(reading.source)
    if not setup:
        return reading
    return replace(reading, source=with_preamble(reading.source, [setup.new]), rewrites=[setup, *reading.rewrites])


@dataclass(frozen=True)
class Account:
    """What a report says goes wrong."""

    title: str
    text: str  # the description
    traceback: str
    error: str  # the line of the traceback's root cause, if that is the complaint
    quotes: Sequence[Quote]


class Reader:
    """With no `completer`, nothing is added to the report's code."""

    def __init__(self, snippets: list[Snippet], account: Account, completer: Completer | None) -> None:
        self._account = account
        self._completer = completer
        self._assembler = Assembler(snippets, account.traceback, completer)
        self._candidates = [self._assemble(parts, until_error=True) for parts in self._assembler.chains.values()]

    def readings(self) -> list[Reading]:
        """The likeliest first."""
        found = self._as_told()
        if self._completer:
            found = of(found, self._completer, self._account.traceback)
        unique = {(each.source, tuple(each.symptoms)): each for each in found}
        return list(unique.values())[:_MOST_READINGS]

    def _as_told(self) -> list[Reading]:
        account = self._account
        is_accused = any(quote.mark in ("wrong", "wished") for quote in account.quotes)
        if failures := self._failures():
            readings = [self._reading(each, failures) for each in self._scripts()]
            # Beside an error, outputs are as a rule only what led up to it.
            return readings + list(self._of_output(may_go_by_wish=False) if is_accused or self._wants_an_error else [])
        readings = list(self._of_output(may_go_by_wish=True))
        has_a_statement = any(symptom.statement for reading in readings for symptom in reading.symptoms)
        if readings and (is_accused or has_a_statement):
            return readings
        return readings + [self._reading(each, self._vague(each.source)) for each in self._scripts()]

    def _failures(self) -> list[Symptom]:
        account = self._account
        if account.traceback:
            failures = [Symptom(kind="error", seen=account.error)] if account.error else []
        else:
            failures = of_failure(account.text)
        expected = expected_output(account.quotes)
        return [each.model_copy(update={"expected": expected}) for each in failures]

    def symptoms(self) -> list[Symptom]:
        """For a script that the report only points to."""
        return self._marked_if_intermittent(self._failures() or self._vague(""))

    def _marked_if_intermittent(self, symptoms: list[Symptom]) -> list[Symptom]:
        intermittent = says_intermittent(self._account.text)
        return [each.model_copy(update={"intermittent": intermittent}) for each in symptoms]

    def missing(self) -> list[str]:
        return why_none(self._candidates)

    @property
    def _wants_an_error(self) -> bool:
        return prose.wants_an_error(self._account.text)

    def _vague(self, script: str) -> list[Symptom]:
        # Here a traceback is of what used to happen, and words of failure are likely to be about that.
        return [Symptom(kind="output")] if self._account.traceback else of_vague(self._account.text, script)

    def _scripts(self) -> list[Candidate]:
        """One that needs nothing but completing may have been joined to others in vain, so it is also tried alone."""
        ranked = self._assembler.ranked(self._candidates)
        raising = [each for each in ranked if self._error_at(each.parts[-1]) is not None]
        ranked = raising + [each for each in ranked if each not in raising]
        alone = (self._assemble(each.parts[-1:], until_error=True) for each in ranked[:1] if len(each.parts) > 1)
        return [*ranked[:1], *self._assembler.ranked(alone), *ranked[1:]][:_MOST_SCRIPTS]

    def _of_output(self, may_go_by_wish: bool) -> Iterator[Reading]:
        quotes, title, chains = self._account.quotes, self._account.title, self._assembler.chains
        wrong = faulty(quotes)
        wished = [quote for quote in quotes if quote.mark == "wished" and may_go_by_wish]
        accused = list(dict.fromkeys(quote.snippet for quote in wrong or wished[:1]))
        groups = [accused, *([snippet] for snippet in reversed(accused))] if len(accused) > 1 else [accused]
        for group in filter(None, groups[:_MOST_SCRIPTS]):
            needed = {part for snippet in group for part in chains[snippet]}
            parts = [self._echoing(part, wrong, part in group) for part in chains if part in needed]
            candidate = self._assemble(parts, until_error=False)
            own = [quote for quote in wrong if quote.snippet in group]
            symptoms = [of_output(each, quotes, title, self._wants_an_error and each is own[-1]) for each in own]
            if not candidate.gaps:
                yield self._reading(candidate, symptoms or [Symptom(kind="output", expected=wished[0].text)])

    def _echoing(self, snippet: Snippet, wrong: list[Quote], is_accused: bool) -> Snippet:
        """With the values printed that the report may have seen at a prompt, or in a notebook."""
        body = snippet.tree.body if isinstance(snippet.tree, ast.Module) else []
        had_a_console = not snippet.exchanges and snippet.edit != FROM_COMMAND  # and its values are not yet printed
        if not (body and had_a_console and is_accused and self._completer):
            return snippet
        quoted = {quote.statement for quote in wrong}
        last = None if "print(" in snippet.source else body[-1]

        def is_shown(node: ast.Expr) -> bool:
            return node is last or not isinstance(node.value, ast.Call) or echoing.echoed(ast.unparse(node)) in quoted

        shown = [node for node in body if isinstance(node, ast.Expr) and is_shown(node)]
        return snippet.rewritten(echoing.with_echoes(snippet.source, shown))

    def _assemble(self, parts: list[Snippet], until_error: bool) -> Candidate:
        """A session went on after its errors, where a script would stop."""
        kept, cuts = [], []
        for part in parts:
            end = self._error_at(part) if until_error and part is parts[-1] else None
            typed = part.exchanges if end is None else part.exchanges[: end + 1]
            wanted = [each for place, each in enumerate(typed) if place == end or not each.raised] or list(typed)
            cuts += [each.source for each in part.exchanges if each not in wanted]
            is_whole = len(wanted) == len(part.exchanges)
            kept.append(part if is_whole else part.rewritten("\n".join(each.source for each in wanted)))
        candidate = self._assembler.assemble(kept)
        removed = [Rewrite(old=source, why="in the session, it raised or came after the error") for source in cuts]
        return replace(candidate, added=candidate.added + removed)

    def _error_at(self, snippet: Snippet) -> int | None:
        """The place of the session's statement that raised the report's error."""
        name, _, message = self._account.error.partition(": ")
        places = [place for place, each in enumerate(snippet.exchanges) if each.raised and name in each.output]
        exact = [place for place in places if message[:20] in snippet.exchanges[place].output]
        return next(iter(exact or places), None)

    def _reading(self, candidate: Candidate, symptoms: list[Symptom]) -> Reading:
        notes = candidate.notes + notes_on_choice(candidate, self._candidates) + needs.of_script(candidate.source)
        mended = [each for part in candidate.parts for each in part.rewrites()]
        symptoms = self._marked_if_intermittent(symptoms)
        return Reading(candidate.source + "\n", symptoms, list(map(redact, notes)), candidate.added + mended)
