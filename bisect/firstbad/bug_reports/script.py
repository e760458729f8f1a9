"""Makes scripts of a report's snippets, joining those that are parts of one."""

import ast
import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from firstbad.bug_reports import runnable
from firstbad.bug_reports.completion import Completer
from firstbad.bug_reports.prose import overall_sense
from firstbad.bug_reports.runnable import entry_calls
from firstbad.bug_reports.snippets import FROM_PROSE, Snippet
from firstbad.model.python import parse_leniently
from firstbad.model.records import Rewrite
from firstbad.repro import syntax

_MARGIN = re.compile(r"[\s>]*+(?:In ?\[[\d ]*\]:|\.{3,}:?|%time(?:it)? )?")
_ECHO = re.compile(r"^(?:print|repr)+")
_MOST_PARTS = 20
_FILE_NAME = re.compile(r"(?<![\w/.])(\w{1,60})\.py\b")
_REMEDY = re.compile(r"work-?around|\bfix(?:es|ed)?\b|\binstead\b|\bsolution\b|\byou (?:can|could|should)\b", re.I)
_REPRO = re.compile(r"repro|\bm[rw]e\b|minimal|example", re.I)


def line_numbers(script: str, written: Sequence[str]) -> tuple[int, ...]:
    """0 for a line that is not in `written`. Prompts, quoting and the printing of a value make no difference."""
    lines = script.split("\n")
    ours, theirs = _by_number(lines), _by_number(written)
    matcher = difflib.SequenceMatcher(None, list(ours.values()), list(theirs.values()))
    our_numbers, their_numbers = list(ours), list(theirs)
    found: dict[int, int] = {}
    for start, their_start, size in matcher.get_matching_blocks():
        found |= zip(our_numbers[start : start + size], their_numbers[their_start : their_start + size], strict=True)
    return tuple(found.get(number, 0) for number in range(1, len(lines) + 1))


def _by_number(lines: Sequence[str]) -> dict[int, str]:
    keys = (_ECHO.sub("", re.sub(r"\W+", "", _MARGIN.sub("", line[:300], 1))) for line in lines)
    return {number: key for number, key in enumerate(keys, 1) if key}


@dataclass(frozen=True)
class Candidate:
    parts: list[Snippet]
    source: str
    gaps: list[str]  # why it is no whole script
    notes: list[str]
    added: list[Rewrite] = field(default_factory=list)


class Assembler:
    """With no `completer`, a script has only the report's own lines."""

    def __init__(self, snippets: list[Snippet], traceback: str, completer: Completer | None) -> None:
        self._traceback = traceback
        self._completer = completer
        self._files = {name: snippet for snippet in snippets if (name := _file_name(snippet))}
        self._shown = {line.strip() for line in traceback.split("\n")} - {""}
        self.chains = self._chains(snippets)

    def ranked(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """The whole ones, the likeliest to show the bug first."""
        whole = (candidate for candidate in candidates if not candidate.gaps)
        return sorted(whole, key=lambda candidate: _merit(candidate, self._shown), reverse=True)

    def assemble(self, parts: list[Snippet]) -> Candidate:
        source = "\n\n".join(part.source for part in parts)
        notes = list(dict.fromkeys(part.edit for part in parts if part.edit))
        if len(parts) > 1:
            notes.append(f"The script joins {len(parts)} code blocks.")
        tree = syntax.parse(source)
        if isinstance(tree, SyntaxError):
            where = f" at its line {tree.lineno}" if tree.lineno else ""
            return Candidate(parts, source, [f"The code does not parse{where}: {tree.msg}."], notes)
        calls = entry_calls(tree)
        if not calls and (fixtures := runnable.fixtures(tree)):
            gap = f"The code is a test that needs its suite to supply {', '.join(fixtures[:8])}."
            return Candidate(parts, source, [gap], notes)
        added = self._completer.supply(tree) if self._completer else []
        source = with_preamble(source, [each.new for each in added])
        if calls:
            source += "\n\n\n" + "\n".join(calls)
            notes.append(f"Nothing ran the code's functions, so this was added: {'; '.join(calls)[:200]}")
            added.append(Rewrite(new="\n".join(calls), why="nothing ran these"))
        return Candidate(parts, source, self._gaps(source, parts), notes, added)

    def _gaps(self, source: str, parts: list[Snippet]) -> list[str]:
        tree = parse_leniently(source)
        gaps = list(runnable.gaps(source, tree, self._traceback))
        for module in syntax.imported_modules(tree):
            if module in self._files and all(part.raw is not self._files[module].raw for part in parts):
                gaps.append(f"The code is spread over several files: it imports {module}.py. Join them into one.")
        if not gaps and _is_remedy(parts[-1]) and (parts[-1].post or "around" in parts[-1].lead):
            gaps.append("The only whole script is offered as one that works, not as one that shows the bug.")
        return gaps

    def _chains(self, snippets: list[Snippet]) -> dict[Snippet, list[Snippet]]:
        """For each snippet, itself after the earlier ones of its post that it builds on."""
        chains: dict[Snippet, list[Snippet]] = {}
        usable: list[Snippet] = []
        budget = 5 * syntax.LONGEST_SCRIPT
        for snippet in snippets:
            earlier = [each for each in usable[-_MOST_PARTS:] if each.post == snippet.post]
            parts, needed = _chain(snippet, earlier)
            budget -= sum(len(part.source) for part in parts[:-1])
            chains[snippet] = parts if budget > 0 else [snippet]
            trees = [part.tree for part in chains[snippet] if isinstance(part.tree, ast.Module)]
            is_accounted_for = not needed or (self._completer and self._completer.knows_all(needed, trees))
            if is_accounted_for and snippet.edit != FROM_PROSE and not syntax.compile_error(snippet.source):
                usable.append(snippet)
        return chains


def why_none(candidates: list[Candidate]) -> list[str]:
    if not candidates:
        return ["The report has no Python code."]
    nearest = min(candidates, key=lambda each: (each.parts[0].post, -len(each.source)))
    where = ["The description has no code; what follows is about a comment's."]
    return (where if nearest.parts[0].post else []) + nearest.gaps


def with_preamble(source: str, codes: list[str]) -> str:
    """`codes` go first, each line once, but after any import from `__future__`."""
    if not codes:
        return source
    preamble = "\n".join(dict.fromkeys(line for code in codes for line in code.split("\n")))
    end = max((found.end() for found in re.finditer(r"(?m)^from __future__ import .*\n", source)), default=0)
    return f"{source[:end]}{preamble}\n\n{source[end:]}"


def _is_remedy(snippet: Snippet) -> bool:
    """Whether the words before a snippet, or its first comment, offer it as the variant that works."""
    first = snippet.source.partition("\n")[0][:300]
    words = first if first.startswith("#") and overall_sense(first) else snippet.lead.rpartition(". ")[2]
    # "This works on 1.4:" introduces the repro of a regression.
    if re.search(r"\d\.\d|used to|previous|before|older", words):
        return False
    sense = overall_sense(words)
    return sense == "good" or (sense is None and bool(_REMEDY.search(words)) and not words.endswith("."))


def _file_name(snippet: Snippet) -> str:
    first = snippet.source.partition("\n")[0][:300]
    match = _FILE_NAME.search(first if first.startswith("#") else "") or _FILE_NAME.search(snippet.lead[-60:])
    return match[1] if match else ""


def _chain(last: Snippet, earlier: list[Snippet]) -> tuple[list[Snippet], frozenset[str]]:
    parts = [last]
    needed = frozenset() if last.names.star else last.names.undefined
    for snippet in reversed(earlier):
        if not needed:
            break
        names = snippet.names
        # A step that only changes state belongs too; one that defines the same things is an alternative.
        is_step = names.undefined and not _is_remedy(snippet) and not names.bound & last.names.bound
        if names.bound & needed or names.star or is_step:
            parts.insert(0, snippet)
            needed = frozenset() if names.star else needed - names.bound | names.undefined
    return parts, needed


def _merit(candidate: Candidate, shown: set[str]) -> tuple[int, ...]:
    last = candidate.parts[-1]
    return (
        not _is_remedy(last),
        -last.post,
        last.edit != FROM_PROSE,
        any(line.strip() in shown for line in candidate.source.split("\n")),
        any(overall_sense(part.lead) == "bad" or bool(_REPRO.search(part.lead)) for part in candidate.parts),
        # Quoted library source and a version check would otherwise be joined on, as the longer script.
        isinstance(last.tree, ast.Module) and (runnable.acts(last.tree) or bool(entry_calls(last.tree))),
        not candidate.added,
        len(candidate.parts),
        len(candidate.source),
    )


def notes_on_choice(best: Candidate, candidates: list[Candidate]) -> list[str]:
    post = best.parts[0].post
    own = [part.raw for part in best.parts]  # a part may have been rewritten
    others = [each for each in candidates if each.parts[-1].raw not in own]
    notes = [f"The script is from comment {post}."] if post else []
    if rivals := sum(not each.gaps for each in others):
        notes.append(f"The report has {rivals + 1} whole scripts. The likeliest to show the bug was taken.")
    if any(each.gaps and len(each.parts) > 1 and each.parts[0].raw in own for each in others):
        notes.append("A later block builds on the script but is not whole, and was left out.")
    return notes
