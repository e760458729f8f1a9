"""Makes scripts from a report's snippets, joining those that belong together."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from firstbad.bug_reports import echoing, files, runnable, words
from firstbad.bug_reports.completion import Completer
from firstbad.bug_reports.snippets import FROM_PROSE, Snippet
from firstbad.bug_reports.words import overall_rating
from firstbad.model.python import parse_leniently
from firstbad.model.records import Rewrite
from firstbad.repro import syntax

_MOST_FILES = 10
_MARGIN = re.compile(r"[\s>]*+(?:In ?\[[\d ]*\]:|\.{3,}:?|%time(?:it)? )?")


def original_line_numbers(script: str, written: Sequence[str]) -> tuple[int, ...]:
    """For each line of `script`, return its line number in `written`, or 0 if it is not there.

    Prompts, quote marks and an added `print` are ignored when lines are compared.
    """
    lines = script.split("\n")
    ours, theirs = _comparable_lines(lines), _comparable_lines(written)
    matcher = difflib.SequenceMatcher(None, list(ours.values()), list(theirs.values()))
    our_numbers, their_numbers = list(ours), list(theirs)
    found: dict[int, int] = {}
    for start, their_start, size in matcher.get_matching_blocks():
        found |= zip(our_numbers[start : start + size], their_numbers[their_start : their_start + size], strict=True)
    return tuple(found.get(number, 0) for number in range(1, len(lines) + 1))


def _comparable_lines(lines: Sequence[str]) -> dict[int, str]:
    """Reduce each line to its letters and digits, without a prompt or `print`. The keys are line numbers."""
    letters = ("".join(filter(str.isalnum, _MARGIN.sub("", line[:300], 1))) for line in lines)
    keys = (each.removeprefix("print").removeprefix("repr") for each in letters)
    return {number: key for number, key in enumerate(keys, 1) if key}


@dataclass(frozen=True)
class CandidateScript:
    """A script made from one or more snippets. It is runnable if it has no `problems`."""

    parts: list[Snippet]
    source: str
    problems: list[str]
    notes: list[str]
    added: list[Rewrite] = field(default_factory=list)
    modules: dict[str, str] = field(default_factory=dict)  # the report's other files that it imports, by path


class Assembler:
    """Joins snippets into scripts. Without a `completer`, it adds no imports or definitions."""

    def __init__(self, snippets: list[Snippet], traceback: str, completer: Completer | None) -> None:
        self._traceback = traceback
        self._completer = completer
        self._files = {name: each.source for each in snippets if (name := files.file_name(each.source, each.intro))}
        if completer:
            unnamed = files.unnamed_modules({each.source: each.tree for each in snippets[:_MOST_FILES]})
            own = {name: text for name, text in unnamed.items() if not completer.is_module(name.removesuffix(".py"))}
            self._files = own | self._files
        self._traceback_lines = {line.strip() for line in traceback.split("\n")} - {""}
        self.chains = self._find_chains(snippets)

    def ranked(self, candidates: Iterable[CandidateScript]) -> list[CandidateScript]:
        """Return the runnable candidates, the one most likely to show the bug first."""
        complete = (candidate for candidate in candidates if not candidate.problems)
        return sorted(complete, key=lambda candidate: _rank(candidate, self._traceback_lines), reverse=True)

    def assemble(self, parts: list[Snippet]) -> CandidateScript:
        """Join snippets, add missing imports and calls, and note why the result cannot run, if so."""
        source = "\n\n".join(part.source for part in parts)
        notes = list(dict.fromkeys(part.edit for part in parts if part.edit))
        if len(parts) > 1:
            notes.append(f"The script joins {len(parts)} code blocks.")
        tree = syntax.parse(source)
        if isinstance(tree, SyntaxError):
            where = f" at its line {tree.lineno}" if tree.lineno else ""
            return CandidateScript(parts, source, [f"The code does not parse{where}: {tree.msg}."], notes)
        calls = runnable.entry_calls(tree)
        if fixtures := [] if calls else runnable.missing_fixtures(tree):
            problem = f"The code is a test that needs fixtures from its test suite: {', '.join(fixtures[:8])}."
            return CandidateScript(parts, source, [problem], notes)
        added = self._completer.define_missing_names(tree) if self._completer else []
        if "await " in source and (waiting := echoing.with_awaits_run(source)) != source:
            source = waiting
            added.append(Rewrite(new=echoing.EVENT_LOOP, why="only a notebook can `await` outside a function"))
        source = with_preamble(source, [each.new for each in added])
        if calls:
            source += "\n\n\n" + "\n".join(calls)
            notes.append(f"The code never calls its functions, so this was added: {'; '.join(calls)[:200]}")
            added.append(Rewrite(new="\n".join(calls), why="the code never calls these"))
        modules = files.imported_by(source, self._files)
        return CandidateScript(parts, source, self._problems(source, parts), notes, added, modules)

    def _problems(self, source: str, parts: list[Snippet]) -> list[str]:
        tree = parse_leniently(source)
        problems = list(runnable.find_problems(source, tree, self._traceback))
        if not problems and _is_workaround(parts[-1]) and (parts[-1].post or "around" in parts[-1].intro):
            problems.append("The only complete script is given as code that works, so it would not show the bug.")
        return problems

    def _find_chains(self, snippets: list[Snippet]) -> dict[Snippet, list[Snippet]]:
        """Map each snippet to the earlier snippets of its post that it depends on, followed by itself."""
        chains: dict[Snippet, list[Snippet]] = {}
        usable: list[Snippet] = []
        budget = 5 * syntax.LONGEST_SCRIPT
        for snippet in snippets:
            earlier = [each for each in usable if each.post == snippet.post]
            parts, needed = _chain(snippet, earlier)
            budget -= sum(len(part.source) for part in parts[:-1])
            chains[snippet] = parts if budget > 0 else [snippet]
            trees = [part.tree for part in chains[snippet]]
            has_all_names = not needed or (self._completer and self._completer.can_define_all(needed, trees))
            if has_all_names and snippet.edit != FROM_PROSE and not syntax.compile_error(snippet.source):
                usable.append(snippet)
        return chains


def with_preamble(source: str, codes: list[str]) -> str:
    """Put the distinct lines of `codes` at the top of `source`, after any import from `__future__`."""
    if not codes:
        return source
    lines = [line for code in codes for line in code.split("\n")]
    preamble = "\n".join(dict.fromkeys(lines) if len(codes) > 1 else lines)
    end = max((found.end() for found in re.finditer(r"(?m)^from __future__ import .*\n", source)), default=0)
    return f"{source[:end]}{preamble}\n\n{source[end:]}"


def _is_workaround(snippet: Snippet) -> bool:
    """Whether the text before a snippet, or its first comment, presents it as code that works."""
    first = snippet.source.partition("\n")[0][:300]
    said = first if first.startswith("#") and overall_rating(first) else snippet.intro.rpartition(". ")[2]
    # "This works on 1.4:" introduces the repro of a regression.
    if re.search(r"\d\.\d|used to|previous|before|older", said):
        return False
    rating = overall_rating(said)
    return rating == "good" or (rating is None and words.mentions(said, "remedy") and not said.endswith("."))


def _chain(last: Snippet, earlier: list[Snippet]) -> tuple[list[Snippet], frozenset[str]]:
    """Return `last` preceded by the earlier snippets that it needs, and the names that are still undefined."""
    parts = [last]
    needed = frozenset() if last.names.star else last.names.undefined
    for snippet in reversed(earlier):
        if not needed:
            break
        names = snippet.names
        # Include a snippet that only changes state. One that defines the same names as `last` is an alternative to it.
        is_step = names.undefined and not _is_workaround(snippet) and not names.bound & last.names.bound
        if names.bound & needed or names.star or is_step:
            parts.insert(0, snippet)
            needed = frozenset() if names.star else needed - names.bound | names.undefined
    return parts, needed


def _rank(candidate: CandidateScript, traceback_lines: set[str]) -> tuple[int, ...]:
    """Return a sort key that is higher for a script more likely to show the bug."""
    last = candidate.parts[-1]
    return (
        not _is_workaround(last),
        -last.post,
        last.edit != FROM_PROSE,
        any(line.strip() in traceback_lines for line in candidate.source.split("\n")),
        any(overall_rating(part.intro) == "bad" or words.mentions(part.intro, "example") for part in candidate.parts),
        # Quoted library source and a version check would otherwise be joined on, as the longer script.
        runnable.does_real_work(last.tree) or runnable.has_tests(last.tree),
        not candidate.added,
        len(candidate.parts),
        len(candidate.source),
    )


def notes_on_choice(best: CandidateScript, candidates: list[CandidateScript]) -> list[str]:
    """Tell the user where the chosen script came from, and which other code was passed over."""
    post = best.parts[0].post
    own = [part.raw for part in best.parts]  # a part may have been rewritten
    others = [each for each in candidates if each.parts[-1].raw not in own]
    notes = [f"The script is from comment {post}."] if post else []
    if alternatives := sum(not each.problems for each in others):
        notes.append(
            f"The report has {alternatives + 1} complete scripts. The one most likely to show the bug was used."
        )
    if any(each.problems and len(each.parts) > 1 and each.parts[0].raw in own for each in others):
        notes.append("A later code block builds on the script but is incomplete, so it was left out.")
    return notes
