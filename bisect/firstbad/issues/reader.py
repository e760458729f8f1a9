"""Reads a bug report. Nothing in it is ever run."""

import re
from dataclasses import dataclass

from firstbad.issues import document, needs, packages, script, snippets, tracebacks, versions
from firstbad.issues.thread import SIZE_LIMIT, too_large, unpack_json
from firstbad.model.profile import Profiles
from firstbad.model.redaction import redact

_END_SIZE = 300_000
_END_LINES = 10_000


@dataclass(frozen=True)
class BugReport:
    title: str
    project: str | None
    """The repository's name, where the report shows one."""
    distribution: str | None
    """The package that the repository's name stands for."""
    script: str | None
    """Only where the report has a whole script."""
    missing: list[str]
    """Why there is no script."""
    notes: list[str]
    """What was changed or chosen, and what the script seems to need."""
    versions: dict[str, str]
    """The version with the bug, by canonical distribution name."""
    good_versions: dict[str, str]
    """Versions said to work. One may be newer than the version with the bug."""
    commits: dict[str, str]
    python: str | None
    traceback: str | None
    """The whole chain in Python's layout, or just the error's line where the report has no more."""


def parse(text: str, profiles: Profiles) -> BugReport:
    if len(text) > SIZE_LIMIT:
        raise too_large()
    text, notes = _shorten(_clean(unpack_json(text)))
    page = document.split(text)
    traceback, traceback_notes = tracebacks.find(page)
    choice = script.choose(snippets.find(page.blocks), traceback or "")
    vocabulary = packages.vocabulary(text, page.project, profiles)
    stated = versions.find(page, vocabulary)
    notes += choice.notes + traceback_notes + stated.notes
    if choice.script:
        notes += needs.of_script(choice.script)
    if not traceback:
        notes += needs.of_silence(text, choice.script)
    return BugReport(
        title=page.title,
        project=page.project,
        distribution=vocabulary.distribution(page.project) if page.project else None,
        script=choice.script,
        missing=[] if choice.script else choice.missing + needs.elsewhere(text),
        notes=[redact(note) for note in dict.fromkeys(notes)],
        versions=stated.bad,
        good_versions=stated.good,
        commits=stated.commits,
        python=stated.python or versions.python_in_paths(traceback or "") or versions.python_in_paths(text),
        traceback=traceback,
    )


def _clean(text: str) -> str:
    """One kind of line end, and no character that cannot be written to a file or compiled."""
    return re.sub("[\0\ud800-\udfff]", "\ufffd", re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")))


def _shorten(text: str) -> tuple[str, list[str]]:
    """So much text is a pasted log, and what matters stands before it and at its end."""
    if len(text) <= 2 * _END_SIZE and text.count("\n") <= 2 * _END_LINES:
        return text, []
    size = min(_END_SIZE, len(text) // 2)
    head = text[:size].split("\n")[:-1][:_END_LINES]
    tail = text[-size:].split("\n")[1:][-_END_LINES:]
    # The dots keep a script that was cut here from passing as whole.
    return "\n".join([*head, "...", *tail]), ["The report is very long: only its two ends were read."]
