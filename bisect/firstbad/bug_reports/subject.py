"""Which package a report is about, by its tracker, its traceback, its title and its imports together."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from firstbad.bug_reports.packages import PYTHON, Vocabulary
from firstbad.bug_reports.snippets import Snippet
from firstbad.model.profile import Profiles
from firstbad.model.python import STANDARD
from firstbad.repro import syntax

_IMPORTED = 2
_STATED = 1
_IN_TITLE = 3
_IN_TRACEBACK = 1
_ENTERED_FIRST = 3  # the script called it
_HAS_CONTROLS = 2  # a profile knows it well, so it is what firstbad's users come for
_BYSTANDER = -3
_CLEAR_LEAD = 2


def infer(
    project: str | None,
    title: str,
    snippets: Sequence[Snippet],
    traceback: str,
    stated: Sequence[str],
    vocabulary: Vocabulary,
    profiles: Profiles,
) -> str | None:
    """None where no package stands out."""
    bystanders = {name for profile in profiles.all() for name in profile.bystanders}
    imported = set(_used(snippets, vocabulary))
    folders = re.findall(r"(?<=[/\\])\w+(?=[/\\])", traceback)
    passed_through = [name for name in dict.fromkeys(map(vocabulary.recognise, folders)) if name and name != PYTHON]
    if project and (project in (*imported, *stated, *passed_through) or imported <= bystanders):
        return project
    in_title = {vocabulary.recognise(word) for word in re.findall(r"[A-Za-z][\w-]*", title)}
    first = next((name for name in passed_through if name not in bystanders), next(iter(passed_through), None))
    scores = Counter[str]()
    for name in imported.union(passed_through) or set(stated):
        scores[name] = (
            _IMPORTED * (name in imported)
            + _STATED * (name in stated)
            + _IN_TITLE * (name in in_title)
            + _IN_TRACEBACK * (name in passed_through)
            + _ENTERED_FIRST * (name == first)
            + _HAS_CONTROLS * (bool(profiles.of(name).controls) and name not in bystanders)
            + _BYSTANDER * (name in bystanders)
        )
    ranked = scores.most_common(2)
    if not ranked or (len(ranked) == 2 and ranked[0][1] - ranked[1][1] < _CLEAR_LEAD):
        return None
    best = ranked[0][0]
    # Undefined names show that the code rests on something more, which may be the real subject.
    is_all_there_is = len(ranked) == 1 and not any(len(name) > 2 for name in _undefined(snippets))
    return best if best not in bystanders or best in in_title or best == first or is_all_there_is else None


def _used(snippets: Sequence[Snippet], vocabulary: Vocabulary) -> Iterator[str]:
    for snippet in snippets:
        modules = syntax.imported_modules(snippet.tree) if isinstance(snippet.tree, ast.Module) else []
        imported = (vocabulary.distribution(module) for module in modules if module not in STANDARD)
        taken_for_granted = map(vocabulary.recognise, snippet.names.undefined)
        yield from (name for name in (*imported, *taken_for_granted) if name and name != PYTHON)


def _undefined(snippets: Sequence[Snippet]) -> set[str]:
    bound = {name for snippet in snippets for name in snippet.names.bound}
    return {name for snippet in snippets for name in snippet.names.undefined} - bound
