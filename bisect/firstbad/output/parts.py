"""Tables, cells and phrases that several kinds of finding share, and the layout of a whole report."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from string import ascii_uppercase

from pydantic import JsonValue

from firstbad.model.outcome import Signature
from firstbad.model.records import Cause, Cost, Difference, RunRecord, Verdict
from firstbad.model.sentences import count_noun, format_size
from firstbad.output.blocks import (
    Block,
    Code,
    Facts,
    JunitCase,
    JunitResult,
    Report,
    Table,
    TableCell,
    Tone,
    bullets,
    code,
    facts,
    row,
    section,
    table,
)
from firstbad.output.finding import Finding
from firstbad.output.text import excerpt

_COMMIT_HASH = re.compile(r"\b([0-9a-f]{12})[0-9a-f]{28}\b")
_LONG_MESSAGE, _START_OF_MESSAGE = 25, 10  # lines
_TONES: dict[str, Tone] = {"pass": "good", "fail": "bad", "crash": "bad", "timeout": "bad"}


def existing_runs(finding: Finding, *indexes: int | None) -> tuple[int, ...]:
    """Keep the `indexes` that exist in `finding.runs`. Users may have trimmed that list to make the file small."""
    return tuple(index for index in indexes if index is not None and 0 <= index < len(finding.runs))


def short_label(build: str) -> str:
    """Shorten any commit hash in a build's name to 12 characters."""
    return _COMMIT_HASH.sub(r"\1", build)


def join_labels(builds: Sequence[str], limit: int = 8) -> str:
    """Join builds' names with commas, leaving out those before the last if there are more than `limit`."""
    names = [short_label(build) for build in builds]
    if len(names) <= limit:
        return ", ".join(names)
    return f"{', '.join(names[: limit - 1])}, ..., {names[-1]} ({count_noun(len(names), 'build')})"


def format_assignments(values: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())


def group_letter(group: int) -> str:
    """Name a group's number as a spreadsheet names its columns: A, B, ... Z, AA, AB."""
    more, last = divmod(group, 26)
    return (group_letter(more - 1) if more > 0 else "") + ascii_uppercase[last]


def format_watched_value(value: JsonValue) -> str:
    return json.dumps(value, ensure_ascii=False)


def outcome_tone(outcome: str) -> Tone:
    return _TONES.get(outcome, "unknown")


def verdict_cell(verdict: Verdict, runs: tuple[int, ...]) -> TableCell:
    return TableCell(verdict, verdict, runs=runs)


def signature_cell(signature: Signature | None, runs: tuple[int, ...] = ()) -> TableCell:
    return TableCell(str(signature or ""), code=True, runs=runs)


def failure_cell(run: RunRecord) -> TableCell:
    """Say briefly what went wrong in `run`."""
    if run.signature:
        return TableCell(str(run.signature), code=True, clip=True)
    if run.outcome == "pass":
        return TableCell(run.reason if run.verdict == "bad" else "", clip=True)
    return TableCell(f"{run.outcome}: {run.reason}" if run.reason else run.outcome, clip=True)


def output_block(run: RunRecord, caption: str = "", *, detail: bool = False) -> Code | None:
    """Return a code block with the run's traceback, or else its log."""
    return code(up_to_error(run.traceback or run.log, run), caption=caption, detail=detail)


def up_to_error(text: str, run: RunRecord) -> str:
    """Cut a long error message at the end of `text` down to its first lines.

    Reports show only the end of the output, where a long message would push the error's own line out of view.
    """
    lines, start = text.rstrip().split("\n"), error_line(text, run)
    if start is None or len(lines) - start <= _LONG_MESSAGE:
        return text
    end = start + _START_OF_MESSAGE
    return "\n".join([*lines[:end], f"[{count_noun(len(lines) - end, 'line')} cut]"])


def error_line(text: str, run: RunRecord) -> int | None:
    """Return the number of the last line of `text` that starts with the type of the run's exception."""
    if not run.signature:
        return None
    announces = re.compile(rf"[\w.]*{re.escape(run.signature.type)}\b")
    return max((place for place, line in enumerate(text.split("\n")) if announces.match(line)), default=None)


def runs_table(finding: Finding, indexes: Iterable[int] | None = None) -> Table | None:
    """Build a table with a row for each run at `indexes`, or for every run."""
    chosen = range(len(finding.runs)) if indexes is None else indexes
    runs = [(index, finding.runs[index]) for index in chosen]
    several_repros = len({run.repro for run in finding.runs}) > 1
    return table(
        ["Build", "Repro", "Cell", "Python", "As of", "Verdict", "Failure", "Purpose"],
        (
            row(
                short_label(run.build),
                run.repro if several_repros else "",
                format_assignments(run.axes),
                run.python,
                run.as_of,
                verdict_cell(run.verdict, (index,)),
                failure_cell(run),
                "" if run.purpose == "test" else run.purpose,
                key=run.purpose == "test",
            )
            for index, run in runs
        ),
    )


def cause_blocks(label: str, cause: Cause | None) -> list[Block | None]:
    """Show a cause under `label`: the package and its versions, the explanation, and each change."""
    if cause is None:
        return []
    versions = " -> ".join(short_label(version) for version in (cause.last_good, cause.version) if version)
    what = f"{cause.package or ''} {versions}".strip()
    return [
        facts((label, f"{what} ({cause.kind})" if what else cause.kind), ("Why", cause.explanation)),
        bullets(cause.changes if cause.changes != [what] else []),
    ]


def differences_blocks(differences: Sequence[Difference], left: str, right: str) -> list[Block | None]:
    """Build a table of the differences, then a code block for each one that has a diff of several lines."""
    rows = (
        row(
            TableCell(each.name, code=True),
            TableCell(each.left, code=True, clip=_has_diff(each)),
            TableCell(each.right, code=True, clip=_has_diff(each)),
            "" if each.shape is None else str(tuple(each.shape)),
            each.dtype,
            "" if each.max_error is None else f"{each.max_error:.3g}",
            "" if _has_diff(each) else each.detail,
        )
        for each in differences
    )
    return [
        table(["Name", short_label(left), short_label(right), "Shape", "Dtype", "Largest error", "Detail"], rows),
        *(code(each.detail, "diff", caption=each.name) for each in differences if _has_diff(each)),
    ]


def lock_changes_table(changes: Mapping[str, tuple[str | None, str | None]], left: str, right: str) -> Table | None:
    rows = (row(name, old or "absent", new or "absent") for name, (old, new) in changes.items())
    return table(["Package", short_label(left), short_label(right)], rows)


def _has_diff(difference: Difference) -> bool:
    return "\n" in difference.detail.strip()


def rewrites_table(finding: Finding) -> Table | None:
    """Build a table of the changes that firstbad made to the script, and the builds that needed each."""

    def shortened(lines: str) -> TableCell:
        first, more, _ = lines.partition("\n")
        return TableCell(f"{first} ..." if more and len(lines) > 80 else lines.replace("\n", "; "), code=True)

    tested = {run.build for run in finding.runs if run.purpose == "test"}

    def only_on(labels: list[str]) -> str:
        return "" if set(labels) >= tested else join_labels(labels)

    rows = (row(shortened(each.old), shortened(each.new), each.why, only_on(each.builds)) for each in finding.rewrites)
    return table(["Was", "Is", "Why", "Only on"], rows)


def run_facts(run: RunRecord, link: tuple[int, ...] = ()) -> Facts | None:
    took = f"{run.seconds:,.1f} s" + (f", {format_size(run.peak_memory)} at peak" if run.peak_memory else "")
    return facts(
        ("Outcome", TableCell(run.outcome, outcome_tone(run.outcome), runs=link)),
        ("Verdict", run.verdict),
        ("Failure", signature_cell(run.signature)),
        ("Reason", run.reason),
        ("Python", run.python),
        ("Dependencies as of", run.as_of),
        ("Variables", format_assignments(run.env)),
        ("Yanked", "yes" if run.yanked else ""),
        ("Took", took + (" (from the store)" if run.cached else "")),
    )


def run_at(finding: Finding, index: int | None) -> RunRecord | None:
    return next((finding.runs[each] for each in existing_runs(finding, index)), None)


def case_name(repro: str, axes: dict[str, str]) -> str:
    return f"{repro}[{format_assignments(axes)}]" if axes else repro


def junit_case(name: str, result: JunitResult, message: str, run: RunRecord | None) -> JunitCase:
    if run is None or result not in ("failure", "error"):
        return JunitCase(name, result, message, seconds=run.seconds if run else 0)
    output_block = excerpt(run.traceback or run.log, lines=200, columns=1000, from_end=True)
    return JunitCase(name, result, message, f"{output_block}\n\n{run.repeat}".strip(), run.seconds)


def build_report(finding: Finding, *, width: int) -> Report:
    """Build the report: the finding's own sections, then those that every finding has.

    `width` is the room for a grid, in characters.
    """
    sections = [
        *finding.sections(width),
        section("Repairs", bullets(finding.repairs)),
        section(
            "Changes to the script",
            rewrites_table(finding),
            code(finding.generated_script(), detail=True, caption="The script that ran"),
        ),
        section("Notes", bullets(finding.notes)),
        section("GPUs", bullets(finding.gpus)),
        section("Cost", facts(*describe_cost(finding.cost))),
        section("To repeat", code(finding.repeat, "command")),
    ]
    return Report(
        title=f"firstbad {finding.command} {finding.repro}".strip(),
        status=finding.badge(),
        summary=finding.summary or finding.badge().text,
        sections=[each for each in sections if each.blocks],
        footer=_footer(finding),
        decision=finding.decision(),
    )


def describe_cost(cost: Cost) -> list[tuple[str, str]]:
    """Return the time and the downloads under their labels. A finding that an older firstbad saved has neither."""
    stages = {"resolving": cost.stages.resolve, "installing": cost.stages.install, "running": cost.stages.run}
    shares = ", ".join(f"{seconds:,.1f} s {stage}" for stage, seconds in stages.items() if seconds)
    time = f"{cost.seconds:,.1f} s" + (f" ({shares})" if shares else "")
    return [("Time", time), ("Downloaded", format_size(cost.downloaded_bytes))] if cost.seconds else []


def _footer(finding: Finding) -> str:
    stored = sum(run.cached for run in finding.runs)
    runs = count_noun(len(finding.runs), "run") + (f" ({stored:,} from the store)" if stored else "")
    parts = [
        f"firstbad {finding.firstbad}".strip(),
        runs if finding.runs else "",
        f"isolation: {finding.isolation}" if finding.isolation else "",
        finding.created,
    ]
    return ", ".join(filter(None, parts))
