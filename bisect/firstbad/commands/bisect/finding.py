"""The result of a bisection, and how it is shown."""

from itertools import groupby, pairwise
from typing import Literal

from firstbad.model.outcome import Signature
from firstbad.model.record import Record
from firstbad.model.records import Cause, Commit, Difference, MissingPatch, Patch, RunRecord, Suspect, Verdict
from firstbad.model.sentences import count_noun
from firstbad.output import parts
from firstbad.output.blocks import (
    Report,
    Row,
    Section,
    TableCell,
    Timeline,
    TimelinePoint,
    code,
    facts,
    row,
    section,
    table,
)
from firstbad.output.comment import (
    advise_downgrade,
    advise_upgrade,
    advise_without_answer,
    comment_with_details,
    lead_section,
)
from firstbad.output.finding import Finding
from firstbad.output.patches import patch_sections, with_patch_in_lead

_EDGES = ("last_good", "first_bad", "last_bad", "first_fixed")
_TOP_SUSPECTS = 5
_ADVICE_IF_NONE_PASSES = "Changing the version is not known to help: no release that was run passes."


class Step(Record):
    """One build of a bisection's range."""

    build: str
    date: str | None = None
    yanked: bool = False
    verdict: Verdict | None = None  # None where it was not run
    runs: list[int] = []  # indexes into the finding's runs


class StageRecord(Record):
    """One search over ordered builds: the releases, then the nightlies or commits within an edge."""

    title: str
    steps: list[Step]


class StretchRecord(Record):
    """Consecutive builds that have the bug. The four edge keys mean the same as in the finding."""

    last_good: str | None = None
    first_bad: str | None = None
    last_bad: str | None = None
    first_fixed: str | None = None
    builds: int  # from the first bad one to the last
    run: int  # how many of those were run
    doubtful: list[str] = []  # "first_bad" or "first_fixed", if porting the script may explain that edge


class OtherFailure(Record):
    signature: Signature
    builds: list[str]


class Change(Record):
    """A place in the range where a watched value, or the output that a report is about, changes."""

    before: str
    after: str
    differences: list[Difference]


class Effect(Record):
    """How much a metric moves across the edge."""

    metric: str
    unit: str = ""
    before: float
    after: float
    scale: Literal["ratio", "difference"]
    size: float
    low: float  # the 95% interval of `size`
    high: float
    p_value: float


class BisectFinding(Finding):
    command: Literal["bisect"] = "bisect"
    package: str
    signature: Signature | None = None
    bug: str = ""  # which rule chose the bug, in words
    last_good: str | None = None
    first_bad: str | None = None  # None also where the oldest build in range is bad already
    last_bad: str | None = None
    first_fixed: str | None = None
    quote: str = ""  # the passage of a bug report that the bug was matched with
    merely_changed: bool = False  # an output changed at `first_fixed`, and nothing says that the new one is right
    script_text: str = ""  # the script that was made of a report
    script: str = ""  # any script that stands alone, with its settings block
    doubtful: list[str] = []  # "first_bad" or "first_fixed", if porting the script may explain that edge
    removed_in: str | None = None  # the release after `last_bad` that removed something which the script uses
    arrives_in: str | None = None  # the first release that has what the script uses
    decided_by: Cause | None = None  # the reporter's version of a dependency, if the bug shows only with it
    compiler_stage: str | None = None  # the first stage of the package's compiler with which the bug shows
    untested: list[str] = []
    stretches: list[StretchRecord] = []  # each that was found among the first stage's builds, oldest first
    backports: list[str] = []  # the first fixed release of each older line
    confidence: float | None = None
    failure_rate: float | None = None
    credible_span: list[str] = []  # for a flaky bug: the builds among which the first bad one lies
    cause: Cause | None = None  # of the break; of the fix where the range holds no break
    fix_cause: Cause | None = None
    patches: list[Patch] = []  # at most one for each edge
    missing_patches: list[MissingPatch] = []  # why an edge has none
    patch_file: str | None = None  # where --patch wrote one
    suspects: list[Suspect] = []  # guesses, for the edges at which nothing was proved
    releases: dict[str, str | None] = {}  # the four edge keys among releases, once the search went finer
    commits: dict[str, Commit] = {}  # by edge key, such as "first_bad"
    other_failures: list[OtherFailure] = []
    changes: list[Change] = []
    effect: Effect | None = None
    stages: list[StageRecord] = []

    def sections(self, width: int) -> list[Section]:
        stages = [_stage_section(self, stage) for stage in self.stages]
        return [
            *(stages or [section("Runs", parts.runs_table(self))]),
            _bug_section(self),
            section(
                "Cause",
                *parts.cause_blocks("Due to", None if self.cause == self.fix_cause else self.cause),
                *parts.cause_blocks("Fixed by", self.fix_cause),
            ),
            _commits_section(self),
            *patch_sections(self, self.patches, self.missing_patches, self.patch_file),
            _other_failures_section(self),
            _measurement_section(self),
            *(
                section(
                    f"Change from {parts.short_label(change.before)} to {parts.short_label(change.after)}",
                    *parts.differences_blocks(change.differences, change.before, change.after),
                )
                for change in self.changes
            ),
            _suspects_section(self, "break"),
            _suspects_section(self, "fix"),
        ]

    def badge(self) -> TableCell:
        if self.complete and self.exit_status == 0:
            if self.merely_changed:
                return TableCell("Change found")
            if self.first_fixed:
                return TableCell("Fix found", "fixed")
            if self.first_bad:
                return TableCell("Break found", "bad")
        return super().badge()

    def comment(self) -> Report:
        key = [self.last_good, self.first_bad, self.last_bad, _build_after_the_bug(self)]
        lead = lead_section(_advice(self), self.runs, key, self.cause, self.fix_cause, self.suspects)
        lead = with_patch_in_lead(lead, self.patches, self.missing_patches)
        return comment_with_details(self, lead, self.script or self.script_text, self.first_fixed)

    def generated_script(self) -> str:
        return self.script_text


def _stage_section(finding: BisectFinding, stage: StageRecord) -> Section:
    tried = [step for step in stage.steps if step.verdict]
    headers = ["Build", "Date", "Python", "Verdict", "Runs", "Edge", "Failure"]
    return section(
        f"{stage.title[:1].upper()}{stage.title[1:]} ({len(tried):,} of {len(stage.steps):,} run)",
        Timeline(_timeline_stops(finding, stage)) if tried else None,
        table(headers, (_step_row(finding, step) for step in tried)),
    )


def _step_row(finding: BisectFinding, step: Step) -> Row:
    indexes = _run_indexes(finding, step)
    runs = [finding.runs[index] for index in indexes]
    edge = _edge_names(finding, step)
    return row(
        _label(step),
        (step.date or "")[:10],
        runs[0].python if runs else "",
        parts.verdict_cell(step.verdict or "unknown", indexes),
        _tally(runs),
        edge,
        parts.failure_cell(runs[0]) if runs else "",
        key=bool(edge),
    )


def _run_indexes(finding: BisectFinding, step: Step) -> tuple[int, ...]:
    """Return the indexes of a build's runs, starting with one that has the build's verdict."""

    def rank(index: int) -> tuple[bool, bool]:
        run = finding.runs[index]
        return run.verdict != step.verdict, run.purpose != "test"

    return tuple(sorted(parts.existing_runs(finding, *step.runs), key=rank))


def _tally(runs: list[RunRecord]) -> str:
    """Count the runs and, if they disagree, the bad ones: "5 (2 bad)"."""
    verdicts = [run.verdict for run in runs]
    if "good" in verdicts and "bad" in verdicts:
        return f"{len(runs)} ({verdicts.count('bad')} bad)"
    return str(len(runs) or "")


def _label(step: Step) -> str:
    return parts.short_label(step.build) + (" (yanked)" if step.yanked else "")


def _edge_names(finding: BisectFinding, step: Step) -> str:
    """Say which edges this build is at, such as "last good" or "first bad, last bad"."""
    spellings = {step.build, step.build.removeprefix("commit:")}
    holders = [finding, *finding.stretches]
    edges = [
        key for key in _EDGES if spellings & {finding.releases.get(key), *(getattr(each, key) for each in holders)}
    ]
    if step.build in finding.backports:
        edges.append("backport")
    return ", ".join(edges).replace("_", " ")


def _timeline_stops(finding: BisectFinding, stage: StageRecord) -> list[TimelinePoint]:
    """Return the timeline's entries: one for each build that was run, and one for each row of untested builds."""
    stops = []
    for tried, group in groupby(stage.steps, key=lambda step: step.verdict is not None):
        steps = list(group)
        if not tried:
            stops.append(TimelinePoint(_label(steps[0]) if len(steps) == 1 else count_noun(len(steps), "build")))
            continue
        for step in steps:
            verdict = parts.verdict_cell(step.verdict or "unknown", _run_indexes(finding, step))
            label = _label(step).removeprefix("commit:").removeprefix("nightly:")
            stops.append(TimelinePoint(label, (step.date or "")[:10], _edge_names(finding, step), verdict))
    return stops


def _bug_section(finding: BisectFinding) -> Section:
    frames = finding.signature.frames if finding.signature else []
    where = f"{frames[-1].file}:{frames[-1].line} in {frames[-1].function}" if frames else ""
    shown = next((run for run in finding.runs if run.verdict == "bad" and run.traceback), None)
    return section(
        "The bug",
        facts(
            ("Failure", parts.signature_cell(finding.signature)),
            ("Raised at", TableCell(where, code=True)),
            ("Chosen as", finding.bug),
            ("Untested", parts.join_labels(finding.untested)),
            ("Backported to", parts.join_labels(finding.backports)),
        ),
        parts.output_block(shown, f"Traceback on {parts.short_label(shown.build)}", detail=True) if shown else None,
    )


def _commits_section(finding: BisectFinding) -> Section:
    rows = (
        row(
            edge.replace("_", " "),
            parts.short_label(commit.sha),
            commit.date[:10],
            f"#{commit.pull_request}" if commit.pull_request else "",
            commit.subject,
        )
        for edge, commit in finding.commits.items()
    )
    return section("Commits", table(["Edge", "Commit", "Authored", "PR", "Subject"], rows))


def _other_failures_section(finding: BisectFinding) -> Section:
    rows = (
        row(parts.join_labels(other.builds), parts.signature_cell(other.signature)) for other in finding.other_failures
    )
    return section("Other failures", table(["Builds", "Failure"], rows))


def _measurement_section(finding: BisectFinding) -> Section:
    rate, confidence = finding.failure_rate, finding.confidence
    return section(
        "Measurement",
        facts(
            ("Effect", _describe_effect(finding.effect) if finding.effect else ""),
            ("Failure rate", "" if rate is None else _percent(rate)),
            ("Confidence", "" if confidence in (None, 1) and rate is None else _percent(confidence or 0)),
            ("Credible span", parts.join_labels(finding.credible_span)),
        ),
    )


def _percent(share: float) -> str:
    # Rounding must not turn a likely answer into a certain one.
    return "over 99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def _describe_effect(effect: Effect) -> str:
    unit = f" {effect.unit}" if effect.unit else ""
    form = "{:.3g}x" if effect.scale == "ratio" else "{:+.3g}"
    size, low, high = (form.format(number) for number in (effect.size, effect.low, effect.high))
    return (
        f"{effect.metric} goes from {effect.before:.4g}{unit} to {effect.after:.4g}{unit}: "
        f"{size} (95% interval {low} to {high}, p = {effect.p_value:.2g})"
    )


def _suspects_section(finding: BisectFinding, edge: str) -> Section:
    suspects = [suspect for suspect in finding.suspects if suspect.edge == edge]
    top = suspects[:_TOP_SUSPECTS]
    rows = (row(TableCell(each.file, code=True), TableCell(each.function, code=True), each.reason) for each in top)
    return section(
        f"Suspects for the {edge} (guesses" + (f", top {len(top)} of {len(suspects):,})" if suspects != top else ")"),
        table(["File", "Function", "Why"], rows),
        *(code(each.diff, "diff", caption=f"{each.function} in {each.file}", detail=True) for each in top),
    )


def _advice(finding: BisectFinding) -> str:
    """Say what someone who has the bug should do, or nothing if the answer is in doubt."""
    if finding.exit_status > 1:
        return advise_without_answer(finding)
    if finding.doubtful or finding.merely_changed or any(each.doubtful for each in finding.stretches):
        return ""
    if not finding.complete and not finding.stretches:  # the bug may be back in the newest release
        return ""
    latest = finding.stretches[-1] if finding.stretches else finding
    if latest.first_fixed:
        return advise_upgrade(finding.package, latest.first_fixed, finding.fix_cause)
    if latest.last_bad and not any(run.outcome == "pass" for run in finding.runs):
        return _ADVICE_IF_NONE_PASSES
    return advise_downgrade(finding.package, latest.last_good, finding.cause)


def _build_after_the_bug(finding: BisectFinding) -> str | None:
    """Return the first fixed build, or else the first build that was run after the last bad one."""
    ran = [step.build for stage in finding.stages[:1] for step in stage.steps if step.verdict]
    return finding.first_fixed or dict(pairwise(ran)).get(finding.last_bad or "")
