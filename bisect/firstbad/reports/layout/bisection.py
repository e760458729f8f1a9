"""The layout of a bisection."""

from itertools import groupby

from firstbad.model.findings import BisectFinding, Effect, Run, Stage, Step
from firstbad.reports.blocks import Row, Section, Stop, TableCell, Timeline, code, facts, row, section, table
from firstbad.reports.layout import parts
from firstbad.reports.text import count

_EDGES = ("last_good", "first_bad", "last_bad", "first_fixed")
_TOP_SUSPECTS = 5


def sections(finding: BisectFinding) -> list[Section]:
    stages = [_stage(finding, stage) for stage in finding.stages]
    return [
        *(stages or [section("Runs", parts.runs_table(finding))]),
        _bug(finding),
        section(
            "Cause",
            *parts.cause_blocks("Due to", None if finding.cause == finding.fix_cause else finding.cause),
            *parts.cause_blocks("Fixed by", finding.fix_cause),
        ),
        _commits(finding),
        _other_failures(finding),
        _measurement(finding),
        *(
            section(
                f"Change from {parts.short(change.before)} to {parts.short(change.after)}",
                *parts.differences_blocks(change.differences, change.before, change.after),
            )
            for change in finding.changes
        ),
        _suspects(finding, "break"),
        _suspects(finding, "fix"),
    ]


def _stage(finding: BisectFinding, stage: Stage) -> Section:
    tried = [step for step in stage.steps if step.verdict]
    headers = ["Build", "Date", "Python", "Verdict", "Runs", "Edge", "Failure"]
    return section(
        f"{stage.title[:1].upper()}{stage.title[1:]} ({len(tried):,} of {len(stage.steps):,} run)",
        Timeline(_stops(finding, stage)) if tried else None,
        table(headers, (_step_row(finding, step) for step in tried)),
    )


def _step_row(finding: BisectFinding, step: Step) -> Row:
    indexes = _evidence(finding, step)
    runs = [finding.runs[index] for index in indexes]
    edge = _edge(finding, step)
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


def _evidence(finding: BisectFinding, step: Step) -> tuple[int, ...]:
    """The step's runs, led by one that bears out its verdict."""

    def rank(index: int) -> tuple[bool, bool]:
        run = finding.runs[index]
        return run.verdict != step.verdict, run.purpose != "test"

    return tuple(sorted(parts.evidence(finding, *step.runs), key=rank))


def _tally(runs: list[Run]) -> str:
    verdicts = [run.verdict for run in runs]
    if "good" in verdicts and "bad" in verdicts:
        return f"{len(runs)} ({verdicts.count('bad')} bad)"
    return str(len(runs) or "")


def _label(step: Step) -> str:
    return parts.short(step.build) + (" (yanked)" if step.yanked else "")


def _edge(finding: BisectFinding, step: Step) -> str:
    spellings = {step.build, step.build.removeprefix("commit:")}
    holders = [finding, *finding.stretches]
    edges = [
        key for key in _EDGES if spellings & {finding.releases.get(key), *(getattr(each, key) for each in holders)}
    ]
    if step.build in finding.backports:
        edges.append("backport")
    return ", ".join(edges).replace("_", " ")


def _stops(finding: BisectFinding, stage: Stage) -> list[Stop]:
    """A stop for each build that was run, and one for each stretch between them."""
    stops = []
    for tried, group in groupby(stage.steps, key=lambda step: step.verdict is not None):
        steps = list(group)
        if not tried:
            stops.append(Stop(_label(steps[0]) if len(steps) == 1 else count(len(steps), "build")))
            continue
        for step in steps:
            verdict = parts.verdict_cell(step.verdict or "unknown", _evidence(finding, step))
            label = _label(step).removeprefix("commit:").removeprefix("nightly:")
            stops.append(Stop(label, (step.date or "")[:10], _edge(finding, step), verdict))
    return stops


def _bug(finding: BisectFinding) -> Section:
    frames = finding.signature.frames if finding.signature else []
    where = f"{frames[-1].file}:{frames[-1].line} in {frames[-1].function}" if frames else ""
    shown = next((run for run in finding.runs if run.verdict == "bad" and run.traceback), None)
    return section(
        "The bug",
        facts(
            ("Failure", parts.signature_cell(finding.signature)),
            ("Raised at", TableCell(where, code=True)),
            ("Chosen as", finding.bug),
            ("Untested", parts.listed(finding.untested)),
            ("Backported to", parts.listed(finding.backports)),
        ),
        parts.output(shown, f"Traceback on {parts.short(shown.build)}", detail=True) if shown else None,
    )


def _commits(finding: BisectFinding) -> Section:
    rows = (
        row(
            edge.replace("_", " "),
            parts.short(commit.sha),
            commit.date[:10],
            f"#{commit.pull_request}" if commit.pull_request else "",
            commit.subject,
        )
        for edge, commit in finding.commits.items()
    )
    return section("Commits", table(["Edge", "Commit", "Authored", "PR", "Subject"], rows))


def _other_failures(finding: BisectFinding) -> Section:
    rows = (row(parts.listed(other.builds), parts.signature_cell(other.signature)) for other in finding.other_failures)
    return section("Other failures", table(["Builds", "Failure"], rows))


def _measurement(finding: BisectFinding) -> Section:
    rate, confidence = finding.failure_rate, finding.confidence
    return section(
        "Measurement",
        facts(
            ("Effect", _effect(finding.effect) if finding.effect else ""),
            ("Failure rate", "" if rate is None else _percent(rate)),
            ("Confidence", "" if confidence in (None, 1) and rate is None else _percent(confidence or 0)),
            ("Credible span", parts.listed(finding.credible_span)),
        ),
    )


def _percent(share: float) -> str:
    # Rounding must not turn a likely answer into a certain one.
    return "over 99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def _effect(effect: Effect) -> str:
    unit = f" {effect.unit}" if effect.unit else ""
    form = "{:.3g}x" if effect.scale == "ratio" else "{:+.3g}"
    size, low, high = (form.format(number) for number in (effect.size, effect.low, effect.high))
    return (
        f"{effect.metric} goes from {effect.before:.4g}{unit} to {effect.after:.4g}{unit}: "
        f"{size} (95% interval {low} to {high}, p = {effect.p_value:.2g})"
    )


def _suspects(finding: BisectFinding, edge: str) -> Section:
    suspects = [suspect for suspect in finding.suspects if suspect.edge == edge]
    top = suspects[:_TOP_SUSPECTS]
    rows = (row(TableCell(each.file, code=True), TableCell(each.function, code=True), each.reason) for each in top)
    return section(
        f"Suspects for the {edge}" + (f" (top {len(top)} of {len(suspects):,})" if suspects != top else ""),
        table(["File", "Function", "Why"], rows),
        *(code(each.diff, "diff", caption=f"{each.function} in {each.file}", detail=True) for each in top),
    )
