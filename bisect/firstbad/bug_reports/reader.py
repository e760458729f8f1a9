"""Parses a bug report into its scripts, symptoms and versions. Nothing in it is ever run."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial

from firstbad.bug_reports import document, needs, packages, quotes, snippets, tracebacks, variables, versions
from firstbad.bug_reports.commands import Commands, ReportedWheel
from firstbad.bug_reports.completion import Completer
from firstbad.bug_reports.document import Block
from firstbad.bug_reports.readings import Reading, ReadingBuilder, ReportedProblem
from firstbad.bug_reports.snippets import Snippet
from firstbad.bug_reports.symptoms import with_kinds_of_bug
from firstbad.bug_reports.thread import SIZE_LIMIT, is_slash_command, too_large_error, unpack_json
from firstbad.bug_reports.transcripts import shows_an_error
from firstbad.judging import signatures
from firstbad.model.options import Symptom
from firstbad.model.outcome import Signature
from firstbad.model.profile import Profiles, merge_failure_patterns
from firstbad.model.redaction import redact
from firstbad.repro.exports import Exports

_END_SIZE = 300_000
_END_LINES = 10_000

# These get a package's public names and its wheel, for the reported version or else for the day of filing.
GetExports = Callable[[str, str | None, date | None], Exports]
GetWheel = Callable[[str, str | None, date | None], ReportedWheel | None]


@dataclass(frozen=True)
class BugReport:
    package: str | None  # the one that it is about, where that is clear
    readings: list[Reading]  # the likeliest first; empty if no runnable script could be made
    lines: list[str]  # as the user wrote them
    python: str | None
    signature: Signature | None
    title: str = ""
    description: str = ""  # the title, the first post, and the first that has code
    project: str | None = None  # the repository's name
    has_code: bool = True
    symptoms: list[Symptom] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)  # the variables that it says to set
    requested_script: str = ""  # the code block of the last comment that asks for firstbad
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
    get_exports: GetExports | None = None,
    get_wheel: GetWheel | None = None,
) -> BugReport:
    """Parse a report's text. `package` is the user's choice, if any. Without `get_exports`, no imports are added."""
    if len(text) > SIZE_LIMIT:
        raise too_large_error()
    full_text = _clean(unpack_json(text))
    text, notes = _shorten(full_text)
    page = document.split(text)
    requested = _requested_script(page.blocks)
    if requested:
        page = replace(page, blocks=[block for block in page.blocks if block.post != requested.post])
    code = snippets.find_snippets(page.blocks)
    vocabulary = packages.vocabulary(text, package or page.project, profiles)
    stated, filed = versions.find_versions(page, vocabulary), document.filing_date(text)
    description = _description(page.blocks, code)
    project = vocabulary.distribution(page.project) if page.project else packages.owner_of_form(text, vocabulary)
    any_traceback, _ = tracebacks.find_traceback(description, page.title, lambda _: True)
    package = package or packages.package_under_test(
        project, page.title, code, any_traceback or "", [*stated.bad], vocabulary, profiles
    )
    bad, good = stated.bad.get(package or ""), stated.good.get(package or "")
    comparisons = packages.comparisons(code, package, vocabulary, profiles)
    passages = quotes.find_quotes(description, code, quotes.BadAndGoodVersions(bad, good), comparisons)
    traceback, traceback_notes = tracebacks.find_traceback(
        description, page.title, partial(quotes.is_complained_of, passages)
    )
    signature = signatures.signature_from_report(redact(traceback or ""), merge_failure_patterns(profiles.all()))
    complaint = ReportedProblem(
        traceback=traceback or "",
        error=str(signature or ""),
        quotes=passages,
        symptoms=with_kinds_of_bug([each.symptom for each in passages], page.title, str(signature or "")),
        env=variables.stated_variables(description),
    )
    completer = Completer(package, profiles, partial(get_exports, package or "", bad, filed)) if get_exports else None
    builder = ReadingBuilder(code, complaint, completer)
    readings = builder.readings()
    if package and get_wheel:
        wheel = partial(get_wheel, package, bad, filed)
        commands = Commands(package, profiles.get(package).commands, wheel, may_edit=completer is not None)
        readings = commands.with_readings(description, code, complaint, readings)
    return BugReport(
        title=page.title,
        description="\n".join([page.title, *(block.text for block in description)]),
        project=page.project,
        package=package,
        readings=readings,
        has_code=bool(code),
        symptoms=complaint.symptoms,
        env=complaint.env,
        requested_script=requested.text if requested else "",
        missing=[] if readings else builder.why_no_script() + needs.link_notes(text),
        notes=[redact(note) for note in dict.fromkeys(notes + traceback_notes + stated.notes)],
        versions=stated.bad,
        good_versions=stated.good,
        commits=stated.commits,
        python=stated.python or versions.python_in_paths(traceback or "") or versions.python_in_paths(text),
        filed=filed,
        traceback=traceback,
        signature=signature,
        lines=full_text.split("\n"),
    )


def _requested_script(blocks: list[Block]) -> Block | None:
    """Return the first code block of the last comment that begins with the slash command and has one."""
    first_blocks = {block.post: block for block in reversed(blocks)}
    asking = [
        block for block in blocks if block.fenced and block.post and is_slash_command(first_blocks[block.post].text)
    ]
    return next((block for block in asking if block.post == asking[-1].post), None)


def _description(blocks: list[Block], code: list[Snippet]) -> list[Block]:
    """Return the reporter's own blocks. Another person's comment may be about another bug.

    It counts only if it supplies the script, and the reporter shows no error.
    """
    own = [block for block in blocks if block.is_reporters]
    if any(each.block.is_reporters for each in code) or any(shows_an_error(block.text) for block in own):
        return own
    return [block for block in blocks if block.is_reporters or any(block.post == each.post for each in code[:1])]


def _clean(text: str) -> str:
    """Normalise line ends, and replace characters that cannot be written to a file or compiled."""
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


def _shorten(text: str) -> tuple[str, list[str]]:
    """Cut the middle, which is usually a pasted log, out of a very long report. Return the text and any note."""
    if len(text) <= 2 * _END_SIZE and text.count("\n") <= 2 * _END_LINES:
        return text, []
    size = min(_END_SIZE, len(text) // 2)
    head = text[:size].split("\n")[:-1][:_END_LINES]
    tail = text[-size:].split("\n")[1:][-_END_LINES:]
    # The dots keep a script that was cut here from looking complete.
    return "\n".join([*head, "...", *tail]), ["The report is very long: only its start and its end were read."]
