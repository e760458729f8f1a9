"""Makes the readings of a report: the scripts that its code may amount to. Runs choose among them."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from firstbad.bug_reports import echoing, expected_errors, files, needs
from firstbad.bug_reports.completion import Completer
from firstbad.bug_reports.quotes import Quote, last_statement
from firstbad.bug_reports.script import Assembler, CandidateScript, notes_on_choice, with_preamble
from firstbad.bug_reports.snippets import FROM_COMMAND, FROM_PROSE, Snippet
from firstbad.bug_reports.transcripts import PastedStatement, shows_an_error
from firstbad.judging.complaints import ReportedBug
from firstbad.model.options import Symptom
from firstbad.model.records import Rewrite
from firstbad.model.redaction import redact

_MOST_SCRIPTS = 4
_MOST_READINGS = 10
_ON_OFF_FLAG = re.compile(r"""add_argument\(\s*["']--([a-z]{4,})["'],\s*action=["']store_true""")


@dataclass(frozen=True)
class Reading:
    source: str
    symptoms: list[Symptom]
    notes: list[str] = field(default_factory=list)
    rewrites: list[Rewrite] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    example: str = ""  # if `source` just runs one of the package's examples, its code in the reported release
    imports: str = ""  # if `source` writes modules of the reporter's, the imports of other packages in them all


def _with_variants(readings: list[Reading], completer: Completer, traceback: str) -> list[Reading]:
    """Add variants that print values in other ways, and put the profile's set-up code into every reading.

    The likeliest reading is repeated at the end without the set-up, which might hide its bug. That one may fail for
    want of the set-up, so only an error that the report names counts there.
    """
    displays = [*completer.prelude.displays, echoing.PRINT_STR]
    first, *others = [[reading, *_display_variants(reading, displays, traceback)] for reading in readings]
    in_order = [*first, *(each[0] for each in others), *(variant for each in others for variant in each[1:])]
    named = [each for each in readings[0].symptoms if each.seen or each.kind != "error"]
    bare = [replace(readings[0], symptoms=named)] if completer.setup_for(readings[0].source) else []
    return [_with_setup(reading, completer) for reading in in_order] + bare


def _display_variants(reading: Reading, displays: list[str], traceback: str) -> Iterator[Reading]:
    """Yield copies of a reading that print values without `repr`, as the reporter's console may have done."""
    source = reading.source
    # The error may have arisen while IPython was showing the last value.
    if "IPython/core/formatters" in traceback.replace("\\", "/"):
        source = echoing.echo_last_value(source.rstrip()) + "\n"
    elif not any(_is_an_output(symptom) for symptom in reading.symptoms):
        return
    for display in displays:
        if (shown := echoing.replace_echoes(source, display)) != source:
            symptoms = [_symptom_with_display(display, symptom) for symptom in reading.symptoms]
            change = Rewrite(old=echoing.PRINT_REPR, new=display, why="to show values as the reporter's console did")
            yield replace(reading, source=shown, symptoms=symptoms, rewrites=[*reading.rewrites, change])


def _is_an_output(symptom: Symptom) -> bool:
    return symptom.kind == "output" and symptom.role in ("wrong", "shown") and not shows_an_error(symptom.seen)


def _symptom_with_display(display: str, symptom: Symptom) -> Symptom:
    statement = last_statement(echoing.replace_echoes(symptom.statement, display))
    return symptom.model_copy(update={"statement": statement})


def with_variables(readings: list[Reading], env: dict[str, str]) -> list[Reading]:
    """Put before each reading a copy that sets these variables. They may belong to something else, so runs decide."""
    listed = " ".join(f"{name}={value}" for name, value in env.items())
    note = f"The script ran with {listed}, as the report says."
    pairs = ((replace(each, env=env, notes=[*each.notes, note]), each) for each in readings)
    return [variant for pair in pairs for variant in pair] if env else readings


def _changed(reading: Reading, change: Rewrite) -> Reading:
    source = reading.source.replace(change.old, change.new)
    return replace(reading, source=source, rewrites=[*reading.rewrites, change])


def _raising_what_it_asserts(reading: Reading) -> Reading:
    """If a report says that something fails, and only an `except` clause tells how, make that error its bug."""
    unnamed = [each for each in reading.symptoms if each.kind == "error" and not each.seen]
    asserted = expected_errors.asserted_in_handler(reading.source) if unnamed else None
    if not asserted:
        return reading
    named = Symptom(kind="error", seen=asserted.error, role="wrong")
    symptoms = [named if each in unnamed else each for each in reading.symptoms]
    return replace(_changed(reading, asserted.change), symptoms=symptoms)


def _call_the_same(one: ast.stmt, other: ast.stmt | None) -> bool:
    """Whether two statements are both calls of a method with one name."""
    match one, other:
        case ast.Expr(ast.Call(ast.Attribute(attr=name))), ast.Expr(ast.Call(ast.Attribute(attr=other_name))):
            return name == other_name
    return False


def _with_flags_from_title(reading: Reading) -> list[Reading]:
    """Return a copy of a reading that is given those of its own on-off flags which the title names, as --torch."""
    title = " ".join(each.seen.lower() for each in reading.symptoms if each.kind == "title")
    named = [f"--{name}" for name in _ON_OFF_FLAG.findall(reading.source) if name in title]
    note = f"The script ran with {' '.join(named)}, which the report's title speaks of."
    return [replace(reading, arguments=named, notes=[*reading.notes, note])] if named else []


def _with_setup(reading: Reading, completer: Completer) -> Reading:
    setup = completer.setup_for(reading.source)
    if not setup:
        return reading
    return replace(reading, source=with_preamble(reading.source, [setup.new]), rewrites=[setup, *reading.rewrites])


@dataclass(frozen=True)
class ReportedProblem:
    """What a report says goes wrong."""

    traceback: str
    error: str  # the traceback's root cause
    quotes: Sequence[Quote]
    symptoms: list[Symptom]
    env: dict[str, str] = field(default_factory=dict)  # variables that the reporter says to set


class ReadingBuilder:
    """Makes readings from a report's snippets. Without a `completer`, nothing is added to their code."""

    def __init__(self, snippets: list[Snippet], complaint: ReportedProblem, completer: Completer | None) -> None:
        self._complaint = complaint
        self._completer = completer
        self._assembler = Assembler(snippets, complaint.traceback, completer)
        self._candidates = [self._up_to_the_error(parts) for parts in self._assembler.chains.values()]

    def readings(self) -> list[Reading]:
        """Return the distinct readings, the one most likely to show the bug first."""
        symptoms = self._complaint.symptoms
        as_written, printing = self._best_scripts(), list(self._scripts_that_print())
        is_of_a_failure = any(each.kind in ("error", "hang", "crash") and each.role == "wrong" for each in symptoms)
        if self._complaint.error and ReportedBug(symptoms).is_only_a_failure:
            scripts = as_written
        elif any(map(_is_an_output, symptoms)) and not is_of_a_failure:
            scripts = printing + as_written
        else:
            scripts = as_written + printing
        # Only a quoted error can tell whether another person's script shows the same bug.
        own = [each for each in scripts if each.parts[-1].block.is_reporters]
        has_own = any(each.parts[-1].edit != FROM_PROSE for each in own)
        scripts = own if has_own and not self._complaint.error else scripts
        found = [self._reading(each) for each in {each.source: each for each in scripts}.values()]
        if self._completer and found:
            found = list(map(_raising_what_it_asserts, found))
            found[1:1] = self._letting_the_error_through(found[0])
            found = _with_variants(found, self._completer, self._complaint.traceback)
        unique = list({each.source: each for each in found}.values())
        flagged = _with_flags_from_title(unique[0]) if unique and self._completer else []
        return with_variables([*flagged, *unique], self._complaint.env)[:_MOST_READINGS]

    def _letting_the_error_through(self, reading: Reading) -> list[Reading]:
        """Return a copy of a reading that asserts the reported error with `pytest.raises`, in which it is raised."""
        change = expected_errors.without_pytest_raises(reading.source, self._complaint.error)
        return [_changed(reading, change)] if change else []

    def why_no_script(self) -> list[str]:
        """Explain why none of the report's code makes a runnable script."""
        written = [each for each in self._candidates if each.parts[-1].edit != FROM_PROSE]
        if not written:
            return ["The report has no Python code."]
        nearest = min(written, key=lambda each: (each.parts[0].post, -len(each.source)))
        where = ["The description has no code, so the code in a comment was checked."]
        return (where if nearest.parts[0].post else []) + nearest.problems

    def _best_scripts(self) -> list[CandidateScript]:
        """Return the best runnable scripts, each ending with a statement that raised, if it is a session with one.

        If the best one joins snippets, its last snippet is also tried alone.
        """
        ranked = self._assembler.ranked(self._candidates)
        ranked.sort(key=lambda each: not self._shows_the_error(each.parts[-1]))
        alone = [self._up_to_the_error(each.parts[-1:]) for each in ranked[:1] if len(each.parts) > 1]
        alone = [each for each in alone if len(each.added) <= len(ranked[0].added)]
        chains = self._assembler.chains.items()
        others = [self._assemble(parts, error) for last, parts in chains for error in self._errors_in(last)[1:]]
        return [*ranked[:1], *self._assembler.ranked(others + alone), *ranked[1:]][:_MOST_SCRIPTS]

    def _scripts_that_print(self) -> Iterator[CandidateScript]:
        """Yield scripts that print the values of their expressions: all the snippets joined, and then one by one."""
        chains = self._assembler.chains
        runnable = [last for last, each in zip(chains, self._candidates, strict=True) if not each.problems]
        quoted = {each.snippet for each in self._complaint.quotes if _is_an_output(each.symptom)}
        written = [each for each in runnable if each.edit != FROM_PROSE] or runnable
        snippets = [each for each in runnable if each in quoted] or [
            each for each in written if each.post == written[0].post
        ]
        groups = [snippets, *([snippet] for snippet in reversed(snippets))] if len(snippets) > 1 else [snippets]
        for group in filter(None, groups[: _MOST_SCRIPTS - 1]):
            needed = {part for snippet in group for part in chains[snippet]}
            parts = [self._with_printed_values(part) if part in group else part for part in chains if part in needed]
            if not (candidate := self._assemble(parts)).problems:
                yield candidate

    def _with_printed_values(self, snippet: Snippet) -> Snippet:
        """Make a snippet print the values that a prompt or a notebook would have shown."""
        body = snippet.tree.body
        if not body or snippet.exchanges or snippet.edit == FROM_COMMAND or not self._completer:
            return snippet
        quoted = {each.symptom.statement for each in self._complaint.quotes}
        last = None if "print(" in snippet.source else body[-1]

        def is_shown(node: ast.Expr) -> bool:
            if not isinstance(node.value, ast.Call) or echoing.echo_last_value(ast.unparse(node)) in quoted:
                return True
            return node is last or _call_the_same(node, last)  # the reporter compares their values

        shown = [node for node in body if isinstance(node, ast.Expr) and is_shown(node)]
        return snippet.rewritten(echoing.with_echoes(snippet.source, shown))

    def _errors_in(self, snippet: Snippet) -> list[PastedStatement]:
        """Return the statements of a session that raised, but for controls. One with the reported error is first."""
        fair = {each.symptom.statement for each in self._complaint.quotes if each.symptom.role == "right"}
        raised = [each for each in snippet.exchanges if each.raised and last_statement(each.source) not in fair]
        name, _, message = self._complaint.error.partition(": ")
        return sorted(raised, key=lambda each: (name not in each.output, message[:20] not in each.output))

    def _shows_the_error(self, snippet: Snippet) -> bool:
        """Whether the reported error stands in this snippet or after it."""
        start = self._complaint.error[:40]
        own = (each for each in self._complaint.quotes if each.snippet and each.snippet.raw is snippet.raw)
        return bool(start) and any(start in each.symptom.seen for each in own)

    def _up_to_the_error(self, parts: list[Snippet]) -> CandidateScript:
        return self._assemble(parts, next(iter(self._errors_in(parts[-1])), None))

    def _assemble(self, parts: list[Snippet], end: PastedStatement | None = None) -> CandidateScript:
        """Join snippets into a script, without those statements of a session that raised and so would stop it.

        The last snippet ends with the statement `end`, if that is given.
        """
        kept, cuts = [], []
        for part in parts:
            typed = part.exchanges[: part.exchanges.index(end) + 1] if end and part is parts[-1] else part.exchanges
            wanted = [each for each in typed if each is end or not each.raised] or list(typed)
            cuts += [each.source for each in part.exchanges if each not in wanted]
            is_unchanged = len(wanted) == len(part.exchanges)
            kept.append(part if is_unchanged else part.rewritten("\n".join(each.source for each in wanted)))
        candidate = self._assembler.assemble(kept)
        why = "in the pasted session, it raised an error or came after the reported one"
        return replace(candidate, added=candidate.added + [Rewrite(old=source, why=why) for source in cuts])

    def _reading(self, candidate: CandidateScript) -> Reading:
        notes = candidate.notes + notes_on_choice(candidate, self._candidates) + needs.script_notes(candidate.source)
        edits = candidate.added + [each for part in candidate.parts for each in part.rewrites()]
        fails_on_purpose = any(line.strip() in ("assert False", "assert 0") for line in candidate.source.split("\n"))
        symptoms = (
            self._complaint.symptoms + [Symptom(kind="error", seen="AssertionError", role="right")] * fails_on_purpose
        )
        reading = Reading(candidate.source + "\n", symptoms, list(map(redact, notes)), edits)
        return with_files(reading, candidate.modules)


def with_files(reading: Reading, texts: dict[str, str]) -> Reading:
    """Make a reading begin by writing these files of the report, so that it stays one script."""
    if not texts:
        return reading
    code = files.code_that_writes(texts)
    return replace(
        reading,
        source=with_preamble(reading.source, [code]),
        rewrites=[Rewrite(new=code, why=f"to write the report's {', '.join(texts)}"), *reading.rewrites],
        imports=files.outside_imports(reading.source, texts),
    )
