"""Chooses a report's script among its snippets, joining those that are parts of one."""

import ast
import re
from dataclasses import dataclass, field

from firstbad.issues import cues, wholeness
from firstbad.issues.snippets import Snippet
from firstbad.repro import syntax

_MOST_PARTS = 20
_FILE_NAME = re.compile(r"(?<![\w/.])(\w{1,60})\.py\b")
_REMEDY = re.compile(r"work-?around|\bfix(?:es|ed)?\b|\binstead\b|\bsolution\b|\byou (?:can|could|should)\b", re.I)
_REPRO = re.compile(r"repro|\bm[rw]e\b|minimal|example", re.I)


@dataclass(frozen=True)
class Choice:
    script: str | None
    missing: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Candidate:
    parts: list[Snippet]
    source: str
    gaps: list[str]
    notes: list[str]


def choose(snippets: list[Snippet], traceback: str) -> Choice:
    if not snippets:
        return Choice(None, ["The report has no Python code."])
    chains = _chains(snippets)
    files = {name: snippet for snippet in snippets if (name := _file_name(snippet))}
    candidates = [_assemble(parts, traceback, files) for parts in chains]
    whole = [candidate for candidate in candidates if not candidate.gaps]
    if not whole:
        nearest = min(candidates, key=lambda each: (each.parts[0].post, -len(each.source)))
        where = ["The description has no code; what follows is about a comment's."]
        return Choice(None, (where if nearest.parts[0].post else []) + nearest.gaps)
    shown = {line.strip() for line in traceback.split("\n")} - {""}
    best = max(whole, key=lambda candidate: _merit(candidate, shown))
    return Choice(best.source + "\n", notes=best.notes + _notes_on_choice(best, candidates))


def _is_remedy(snippet: Snippet) -> bool:
    """Whether the words before a snippet, or its first comment, offer it as the variant that works."""
    first = snippet.source.partition("\n")[0][:300]
    words = first if first.startswith("#") and cues.sense(first) else snippet.lead.rpartition(". ")[2]
    # "This works on 1.4:" introduces the repro of a regression.
    if re.search(r"\d\.\d|used to|previous|before|older", words):
        return False
    sense = cues.sense(words)
    return sense == "good" or (sense is None and bool(_REMEDY.search(words)) and not words.endswith("."))


def _file_name(snippet: Snippet) -> str:
    first = snippet.source.partition("\n")[0][:300]
    match = _FILE_NAME.search(first if first.startswith("#") else "") or _FILE_NAME.search(snippet.lead[-60:])
    return match[1] if match else ""


def _chains(snippets: list[Snippet]) -> list[list[Snippet]]:
    """For each snippet, itself after the earlier ones of its post that it builds on."""
    chains: list[list[Snippet]] = []
    usable: list[Snippet] = []
    budget = 5 * syntax.LONGEST_SCRIPT
    for snippet in snippets:
        earlier = [each for each in usable[-_MOST_PARTS:] if each.post == snippet.post]
        parts, needed = _chain(snippet, earlier)
        budget -= sum(len(part.source) for part in parts[:-1])
        chains.append(parts if budget > 0 else [snippet])
        if not needed and isinstance(snippet.tree, ast.Module):
            usable.append(snippet)
    return chains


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


def _assemble(parts: list[Snippet], traceback: str, files: dict[str, Snippet]) -> _Candidate:
    source = "\n\n".join(part.source for part in parts)
    notes = list(dict.fromkeys(part.edit for part in parts if part.edit))
    if len(parts) > 1:
        notes.append(f"The script joins {len(parts)} code blocks.")
    tree = syntax.parse(source)
    if isinstance(tree, ast.Module) and (calls := wholeness.entry_calls(tree)):
        source += "\n\n\n" + "\n".join(calls)
        notes.append(f"Nothing ran the code's functions, so this was added: {'; '.join(calls)[:200]}")
        tree = syntax.parse(source)
    elif isinstance(tree, ast.Module) and (fixtures := wholeness.fixtures(tree)):
        gap = f"The code is a test that needs its suite to supply {', '.join(fixtures[:8])}."
        return _Candidate(parts, source, [gap], notes)
    if isinstance(tree, SyntaxError):
        where = f" at its line {tree.lineno}" if tree.lineno else ""
        return _Candidate(parts, source, [f"The code does not parse{where}: {tree.msg}."], notes)
    gaps = list(wholeness.gaps(source, tree, traceback))
    for module in syntax.imported_modules(tree):
        if module in files and files[module] not in parts:
            gaps.append(f"The code is spread over several files: it imports {module}.py. Join them into one.")
    if not gaps and _is_remedy(parts[-1]) and (parts[-1].post or "around" in parts[-1].lead):
        gaps.append("The only whole script is offered as one that works, not as one that shows the bug.")
    return _Candidate(parts, source, gaps, notes)


def _merit(candidate: _Candidate, shown: set[str]) -> tuple[int, ...]:
    last = candidate.parts[-1]
    return (
        not _is_remedy(last),
        -last.post,
        any(line.strip() in shown for line in candidate.source.split("\n")),
        any(cues.sense(part.lead) == "bad" or bool(_REPRO.search(part.lead)) for part in candidate.parts),
        # Quoted library source and a version check would otherwise be joined on, as the longer script.
        isinstance(last.tree, ast.Module) and (wholeness.acts(last.tree) or bool(wholeness.entry_calls(last.tree))),
        len(candidate.parts),
        len(candidate.source),
    )


def _notes_on_choice(best: _Candidate, candidates: list[_Candidate]) -> list[str]:
    post = best.parts[0].post
    others = [each for each in candidates if each.parts[-1] not in best.parts]
    notes = [f"The script is from comment {post}."] if post else []
    if rivals := sum(not each.gaps for each in others):
        notes.append(f"The report has {rivals + 1} whole scripts. The likeliest to show the bug was taken.")
    if any(each.gaps and len(each.parts) > 1 and each.parts[0] in best.parts for each in others):
        notes.append("A later block builds on the script but is not whole, and was left out.")
    return notes
