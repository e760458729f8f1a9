"""Makes the readings of a report: each is a script with the symptoms that it should show. Runs choose among them."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from firstbad.bug_reports import echoing, needs, prose
from firstbad.bug_reports.completion import Completer
from firstbad.bug_reports.quotes import QuotedOutput
from firstbad.bug_reports.script import Assembler, CandidateScript, notes_on_choice, with_preamble
from firstbad.bug_reports.snippets import FROM_COMMAND, Snippet
from firstbad.bug_reports.symptoms import (
    FAILED_CHECK,
    ends_in_a_check,
    expected_output,
    failure_symptoms,
    guess_symptoms,
    last_statement,
    output_symptom,
    says_intermittent,
    wrong_outputs,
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
    env: dict[str, str] = field(default_factory=dict)
    example: str = ""  # if `source` just runs one of the package's examples, its code in the reported release


def _with_variants(readings: list[Reading], completer: Completer, traceback: str) -> list[Reading]:
    """Add variants that print values in other ways, and put the profile's set-up code into every reading.

    The likeliest reading is repeated at the end without the set-up, which might hide its bug.
    """
    displays = [*completer.prelude.displays, echoing.PRINT_STR]
    shown_otherwise = [variant for reading in readings for variant in _display_variants(reading, displays, traceback)]
    return [_with_setup(reading, completer) for reading in (*readings, *shown_otherwise)] + readings[:1]


def _display_variants(reading: Reading, displays: list[str], traceback: str) -> Iterator[Reading]:
    """Yield copies of a reading that print values without `repr`, as the reporter's console may have done."""
    source = reading.source
    # The error may have arisen while IPython was showing the last value.
    if "IPython/core/formatters" in traceback.replace("\\", "/"):
        source = echoing.echo_last_value(source.rstrip()) + "\n"
    elif not any(symptom.kind == "output" and symptom.seen for symptom in reading.symptoms):
        return
    for display in displays:
        if (shown := echoing.replace_echoes(source, display)) != source:
            symptoms = [_symptom_with_display(display, symptom) for symptom in reading.symptoms]
            change = Rewrite(old=echoing.PRINT_REPR, new=display, why="to show values as the reporter's console did")
            yield Reading(shown, symptoms, reading.notes, [*reading.rewrites, change])


def _symptom_with_display(display: str, symptom: Symptom) -> Symptom:
    statement = last_statement(echoing.replace_echoes(symptom.statement, display))
    return symptom.model_copy(update={"statement": statement})


def _with_variables(reading: Reading, env: dict[str, str]) -> Reading:
    listed = " ".join(f"{name}={value}" for name, value in env.items())
    return replace(reading, env=env, notes=[*reading.notes, f"The script ran with {listed}, as the report says."])


def _with_setup(reading: Reading, completer: Completer) -> Reading:
    setup = completer.setup_for(reading.source)
    if not setup:
        return reading
    return replace(reading, source=with_preamble(reading.source, [setup.new]), rewrites=[setup, *reading.rewrites])


@dataclass(frozen=True)
class ReportedProblem:
    """What a report says goes wrong."""

    title: str
    text: str  # the description
    traceback: str
    error: str  # the traceback's root cause, or "" if that error is not the bug
    quotes: Sequence[QuotedOutput]
    shows_expected_error: bool = False  # the report quotes an error as the behaviour that it wants
    env: dict[str, str] = field(default_factory=dict)  # variables that the reporter says to set


class ReadingBuilder:
    """Makes readings from a report's snippets. Without a `completer`, nothing is added to their code."""

    def __init__(self, snippets: list[Snippet], complaint: ReportedProblem, completer: Completer | None) -> None:
        self._complaint = complaint
        self._completer = completer
        self._wants_an_error = complaint.shows_expected_error or prose.wants_an_error(complaint.text)
        self._assembler = Assembler(snippets, complaint.traceback, completer)
        self._candidates = [self._assemble(parts, until_error=True) for parts in self._assembler.chains.values()]

    def readings(self) -> list[Reading]:
        """Return the distinct readings, the one most likely to show the bug first."""
        found = self._basic_readings()
        if self._completer:
            found = _with_variants(found, self._completer, self._complaint.traceback)
        unique = list({(each.source, tuple(each.symptoms)): each for each in found}.values())
        if env := self._complaint.env:  # the variables may belong to something else, so runs decide
            unique = [variant for each in unique for variant in (_with_variables(each, env), each)]
        return unique[:_MOST_READINGS]

    def _basic_readings(self) -> list[Reading]:
        """Pair scripts with the reported failure, or else with the wrong outputs, or else with a guessed symptom."""
        complaint = self._complaint
        has_marked_output = any(quote.mark in ("wrong", "expected") for quote in complaint.quotes)
        if failures := self._failure_symptoms():
            readings = [self._reading(each, failures) for each in self._best_scripts()]
            # In a report of an error, unmarked outputs usually only show the steps that led to it.
            if has_marked_output or self._wants_an_error:
                readings += self._wrong_output_readings(use_expected=False)
            return readings
        readings = list(self._wrong_output_readings(use_expected=True))
        has_a_statement = any(symptom.statement for reading in readings for symptom in reading.symptoms)
        if readings and (has_marked_output or has_a_statement):
            # The script's own check outranks what the prose seems to quote.
            checked = (each for each in self._best_scripts()[:1] if ends_in_a_check(each.source))
            return [self._reading(each, [FAILED_CHECK]) for each in checked if not self._wants_an_error] + readings
        return readings + [self._reading(each, self._guess_symptoms(each.source)) for each in self._best_scripts()]

    def _failure_symptoms(self) -> list[Symptom]:
        """Return the errors, warnings, crashes and hangs that the report describes."""
        complaint = self._complaint
        if complaint.traceback:
            failures = [Symptom(kind="error", seen=complaint.error)] if complaint.error else []
        else:
            failures = failure_symptoms(complaint.text, self._wants_an_error)
        expected = expected_output(complaint.quotes)
        return [each.model_copy(update={"expected": expected}) for each in failures]

    def symptoms(self) -> list[Symptom]:
        """Return the symptoms to use with a script that the report names but does not include."""
        return self._marked_if_intermittent(self._failure_symptoms() or self._guess_symptoms(""))

    def _marked_if_intermittent(self, symptoms: list[Symptom]) -> list[Symptom]:
        intermittent = says_intermittent(self._complaint.text)
        return [each.model_copy(update={"intermittent": intermittent}) for each in symptoms]

    def why_no_script(self) -> list[str]:
        """Explain why none of the report's code makes a runnable script."""
        if not self._candidates:
            return ["The report has no Python code."]
        nearest = min(self._candidates, key=lambda each: (each.parts[0].post, -len(each.source)))
        where = ["The description has no code, so the code in a comment was checked."]
        return (where if nearest.parts[0].post else []) + nearest.problems

    def _guess_symptoms(self, script: str) -> list[Symptom]:
        # A traceback here shows what an older version did, and any words about failure probably refer to it.
        if self._complaint.traceback:
            return [Symptom(kind="output")]
        return guess_symptoms(self._complaint.text, script, self._wants_an_error)

    def _best_scripts(self) -> list[CandidateScript]:
        """Return the best runnable scripts. If the best one joins snippets, its last snippet is also tried alone."""
        ranked = self._assembler.ranked(self._candidates)
        raising = [each for each in ranked if self._error_index(each.parts[-1]) is not None]
        ranked = raising + [each for each in ranked if each not in raising]
        alone = (self._assemble(each.parts[-1:], until_error=True) for each in ranked[:1] if len(each.parts) > 1)
        return [*ranked[:1], *self._assembler.ranked(alone), *ranked[1:]][:_MOST_SCRIPTS]

    def _wrong_output_readings(self, use_expected: bool) -> Iterator[Reading]:
        """Yield readings for the snippets whose output is wrong, first joined and then one by one.

        With `use_expected`, an expected output is enough where the report quotes no wrong one.
        """
        quotes, title, chains = self._complaint.quotes, self._complaint.title, self._assembler.chains
        wrong = wrong_outputs(quotes)
        expected = [quote for quote in quotes if quote.mark == "expected" and use_expected]
        snippets = list(dict.fromkeys(quote.snippet for quote in wrong or expected[:1]))
        groups = [snippets, *([snippet] for snippet in reversed(snippets))] if len(snippets) > 1 else [snippets]
        for group in filter(None, groups[:_MOST_SCRIPTS]):
            needed = {part for snippet in group for part in chains[snippet]}
            parts = [self._with_printed_values(part, wrong, part in group) for part in chains if part in needed]
            candidate = self._assemble(parts, until_error=False)
            own = [quote for quote in wrong if quote.snippet in group]
            symptoms = [output_symptom(each, quotes, title, self._wants_an_error and each is own[-1]) for each in own]
            if not candidate.problems:
                yield self._reading(candidate, symptoms or [Symptom(kind="output", expected=expected[0].text)])

    def _with_printed_values(self, snippet: Snippet, wrong: list[QuotedOutput], has_wrong_output: bool) -> Snippet:
        """Make a snippet with wrong output print the values that a prompt or a notebook would have shown."""
        body = snippet.tree.body
        may_be_interactive = not snippet.exchanges and snippet.edit != FROM_COMMAND  # sessions already print theirs
        if not (body and may_be_interactive and has_wrong_output and self._completer):
            return snippet
        quoted = {quote.statement for quote in wrong}
        last = None if "print(" in snippet.source else body[-1]

        def is_shown(node: ast.Expr) -> bool:
            is_call = isinstance(node.value, ast.Call)
            return node is last or not is_call or echoing.echo_last_value(ast.unparse(node)) in quoted

        shown = [node for node in body if isinstance(node, ast.Expr) and is_shown(node)]
        return snippet.rewritten(echoing.with_echoes(snippet.source, shown))

    def _assemble(self, parts: list[Snippet], until_error: bool) -> CandidateScript:
        """Join snippets into a script, without those statements of a session that raised and so would stop it.

        With `until_error`, the last snippet ends with the statement that raised the reported error.
        """
        kept, cuts = [], []
        for part in parts:
            end = self._error_index(part) if until_error and part is parts[-1] else None
            typed = part.exchanges if end is None else part.exchanges[: end + 1]
            wanted = [each for place, each in enumerate(typed) if place == end or not each.raised] or list(typed)
            cuts += [each.source for each in part.exchanges if each not in wanted]
            is_unchanged = len(wanted) == len(part.exchanges)
            kept.append(part if is_unchanged else part.rewritten("\n".join(each.source for each in wanted)))
        candidate = self._assembler.assemble(kept)
        why = "in the pasted session, it raised an error or came after the reported one"
        return replace(candidate, added=candidate.added + [Rewrite(old=source, why=why) for source in cuts])

    def _error_index(self, snippet: Snippet) -> int | None:
        """Return the index of the statement in a pasted session that raised the reported error."""
        name, _, message = self._complaint.error.partition(": ")
        places = [place for place, each in enumerate(snippet.exchanges) if each.raised and name in each.output]
        exact = [place for place in places if message[:20] in snippet.exchanges[place].output]
        return next(iter(exact or places), None)

    def _reading(self, candidate: CandidateScript, symptoms: list[Symptom]) -> Reading:
        notes = candidate.notes + notes_on_choice(candidate, self._candidates) + needs.script_notes(candidate.source)
        edits = [each for part in candidate.parts for each in part.rewrites()]
        symptoms = self._marked_if_intermittent(symptoms)
        return Reading(candidate.source + "\n", symptoms, list(map(redact, notes)), candidate.added + edits)
