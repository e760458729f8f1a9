"""Reads a bug report. Nothing in it is ever run."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from functools import partial

from firstbad.bug_reports import document, needs, packages, quotes, snippets, subject, tracebacks, versions
from firstbad.bug_reports import document as dates
from firstbad.bug_reports.completion import Completer
from firstbad.bug_reports.examples import Examples, Wheel
from firstbad.bug_reports.quotes import in_order
from firstbad.bug_reports.readings import Account, Reader, Reading
from firstbad.bug_reports.thread import SIZE_LIMIT, too_large, unpack_json
from firstbad.judging import signatures
from firstbad.model.outcome import Signature
from firstbad.model.profile import Profiles, failures_of
from firstbad.model.redaction import redact
from firstbad.repro.exports import Exports

_END_SIZE = 300_000
_END_LINES = 10_000

# The public names of a package, in the version that a report states or else on the day that it was filed.
ExportsOf = Callable[[str, str | None, date | None], Exports]
WheelOf = Callable[[str, str | None, date | None], Wheel | None]


@dataclass(frozen=True)
class BugReport:
    package: str | None  # the one that it is about, where that is clear
    readings: list[Reading]  # the likeliest first; none where it has no whole script, nor a fragment to complete
    lines: list[str]  # as the user wrote them
    python: str | None
    signature: Signature | None
    title: str = ""
    description: str = ""  # the title, the first post, and the first that has code
    project: str | None = None  # the repository's name
    has_code: bool = True
    missing: list[str] = field(default_factory=list)  # why there are no readings
    notes: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)  # those with the bug, by canonical distribution name
    good_versions: dict[str, str] = field(default_factory=dict)  # one may be newer than that with the bug
    commits: dict[str, str] = field(default_factory=dict)
    filed: date | None = None
    traceback: str | None = None  # the whole chain in Python's layout, or the error's line where there is no more


def parse(
    text: str,
    profiles: Profiles,
    package: str | None = None,
    exports_of: ExportsOf | None = None,
    wheel_of: WheelOf | None = None,
) -> BugReport:
    """`package` is the one under test, if the user has said. With no `exports_of`, no fragment is completed."""
    if len(text) > SIZE_LIMIT:
        raise too_large()
    whole = _clean(unpack_json(text))
    text, notes = _shorten(whole)
    page = document.split(text)
    traceback, traceback_notes = tracebacks.find(page)
    signature = signatures.of_report(redact(traceback or ""), failures_of(profiles.all()))
    code = snippets.find(page.blocks)
    vocabulary = packages.vocabulary(text, package or page.project, profiles)
    stated, filed = versions.find(page, vocabulary), dates.filed(text)
    project = vocabulary.distribution(page.project) if page.project else None
    package = package or subject.infer(project, page.title, code, traceback or "", [*stated.bad], vocabulary, profiles)
    bad, good = stated.bad.get(package or ""), stated.good.get(package or "")
    first_with_code = min((each.post for each in code), default=0)
    description = [block for block in page.blocks if block.post in (0, first_with_code)]
    row, labels = list(in_order(description, code)), quotes.Versions(bad, good)
    is_no_complaint = bool(signature and quotes.is_as_it_was(signature.type, row, labels))
    account = Account(
        title=page.title,
        text="\n".join([page.title, *(block.text for block in description)]),
        traceback=traceback or "",
        error="" if is_no_complaint else str(signature or ""),
        quotes=quotes.find(row, labels),
    )
    completer = Completer(package, profiles, partial(exports_of, package or "", bad, filed)) if exports_of else None
    reader = Reader(code, account, completer)
    readings = reader.readings()
    if package and wheel_of and (first_with_code or not readings):
        wheel = partial(wheel_of, package, bad, filed)
        examples = Examples(profiles.of(package).commands, wheel, may_edit=completer is not None)
        readings = examples.readings(account.text, reader.symptoms()) + readings
    return BugReport(
        title=page.title,
        description=account.text,
        project=page.project,
        package=package,
        readings=readings,
        has_code=bool(code),
        missing=[] if readings else reader.missing() + needs.elsewhere(text),
        notes=[redact(note) for note in dict.fromkeys(notes + traceback_notes + stated.notes)],
        versions=stated.bad,
        good_versions=stated.good,
        commits=stated.commits,
        python=stated.python or versions.python_in_paths(traceback or "") or versions.python_in_paths(text),
        filed=filed,
        traceback=traceback,
        signature=signature,
        lines=whole.split("\n"),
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
