"""The summary of a qualification, and the reason shown beside each of its rows."""

from collections.abc import Iterator
from pathlib import Path

from firstbad.commands.qualify.compare import KINDS, Kind, RowComparison
from firstbad.commands.qualify.regression_groups import name_cause
from firstbad.commands.qualify.results import Entry, Qualification, file_name, misfit_entries, unchecked_entries
from firstbad.model.lock import describe_changes
from firstbad.model.run import Run
from firstbad.model.sentences import count_noun, join_first_few
from firstbad.runner.setup_faults import describe_fault

_SINGULAR = {"regressions": "regression", "fixes": "fix", "new_tests": "new_test"}
_SHOWN = 3  # files, or changes


def summarize_qualification(finding: Qualification) -> str:
    """Return the headline: what changed since an earlier qualification, the counts, and the proved causes."""
    return " ".join(filter(None, [_describe_since(finding), _describe_results(finding), _describe_causes(finding)]))


def _describe_since(finding: Qualification) -> str:
    if not finding.since:
        return ""
    new = sum(entry.since == "new" for entry in finding.regressions)
    counts = [count_noun(new, "new regression") if new else "no new regression", f"{len(finding.mended()):,} mended"]
    if seen := len(finding.regressions) - new:
        counts.append(f"{seen:,} still there")
    if finding.since.unsettled and not finding.shard:
        counts.append(f"{len(finding.since.unsettled):,} not seen to be mended")
    earlier = "the earlier run" if finding.since.candidate == finding.candidate else finding.since.candidate
    return f"Since {earlier}: {', '.join(counts)}."


def _describe_causes(finding: Qualification) -> str:
    causes = filter(None, map(finding.cause_of, finding.regressions))
    names = [name_cause(cause) for cause in causes if cause.proof is not None]
    if not names:
        return ""
    distinct = list(dict.fromkeys(names))
    subject = "The cause" if len(distinct) == 1 else "The causes"
    if len(names) < len(finding.regressions):
        subject += f" of {len(names):,} of the {len(finding.regressions):,}"
    more = [f"{len(distinct) - _SHOWN:,} more"] if len(distinct) > _SHOWN else []
    return f"{subject} {'is' if len(distinct) == 1 else 'are'} {'; and '.join(distinct[:_SHOWN] + more)}."


def _describe_sides(finding: Qualification) -> str:
    build = f"{finding.package} {finding.candidate}"
    if finding.candidate == ".":
        build = f"{finding.package} in this checkout"
    if finding.dependencies:
        return f"{build} with {finding.describe_dependencies()}"
    return f"{build} against {finding.baseline}"


def _describe_results(finding: Qualification) -> str:
    counts = ", ".join(_count_entries(kind, getattr(finding, kind)) for kind in KINDS if getattr(finding, kind))
    sides = _describe_sides(finding)
    if finding.shard:
        sides += f" (shard {finding.shard})"
    gaps, remedies = [], []
    if files := list(dict.fromkeys(map(file_name, unchecked_entries(finding)))):
        gaps.append(f"the tests of {count_noun(len(files), 'file')} never ran ({join_first_few(files, _SHOWN)})")
        remedies.append("Fix the error that stops those files, or list them as `known` in [tool.firstbad.qualify].")
    if misfits := misfit_entries(finding):
        gaps.append(
            "a checkout's Python files may not fit the compiled code of the wheel that they are laid over, "
            f"which left {count_noun(len(misfits), 'check')} without a result"
        )
        remedies.append("Build a wheel from the checkout, and test that or give it with --base.")
    if finding.regressions:
        return f"{sides} has {counts}." + "".join(f" Also, {gap}." for gap in gaps)
    if finding.exit_status == 0:
        return f"{sides} has no regression: {counts}."
    if gaps:
        return f"No answer for {sides}, since {', and '.join(gaps)}: {counts}. {' '.join(remedies)}"
    return f"Nothing could be tested for {sides}: {counts or 'no repro'}."


def describe_pair(pair: RowComparison) -> str:
    """Return the text for a row's Reason column, which may be empty."""
    match pair.kind:
        case "untested":
            return _why_untested(pair.old, pair.new)
        case "new_tests":
            return f"on {pair.old.build}: {pair.old.outcome.signature or pair.old.outcome.reason}"
        case "flaky":
            return f"it both passes and fails on {pair.flaky_on}"
        case "still_failing" if pair.fails_differently:
            return f"on the baseline: {pair.old.outcome.signature}"
        case "regressions" | "fixes":
            return "; ".join(_details_on_change(pair))
    return ""


def _details_on_change(pair: RowComparison) -> Iterator[str]:
    """Yield what the reader should know about a regression or a fix, besides its failure."""
    if pair.new.outcome.status == "unbuildable":
        yield f"{pair.new.build} cannot be installed: {pair.new.outcome.reason}"
    elif not (pair.old.outcome.ran and pair.new.outcome.ran):
        yield _why_untested(pair.old, pair.new)
    elif pair.kind == "regressions" and not pair.new.outcome.signature:
        yield f"its output matches {pair.row.repro.settings.expect!r}"
    if pair.fixing_repairs:
        yield f"it passes with a repair that bisect would make: {', '.join(pair.fixing_repairs)}"
    if changes := describe_changes(pair.other_changes):
        opening = "changed" if pair.old.build == pair.new.build else "also changed"
        yield f"{opening}: {join_first_few(changes, _SHOWN)}"
    if pair.maybe_bad_from:
        yield f"it may be bad from {pair.maybe_bad_from.label}, which cannot be judged"


def _why_untested(old: Run, new: Run) -> str:
    if old.outcome.is_blocked_by_setup and (fault := new.outcome.setup_fault):
        return describe_fault(fault)
    reasons = {str(each.build): each.outcome.reason for each in (old, new) if not each.outcome.ran}
    if not reasons:
        return "no test of the file ran"
    if len(reasons) == 2 and old.outcome.reason == new.outcome.reason:
        return old.outcome.reason
    return "; ".join(f"on {build}: {reason}" for build, reason in reasons.items())


def _count_entries(kind: Kind, entries: list[Entry]) -> str:
    word = _SINGULAR.get(kind, kind) if len(entries) == 1 else kind
    counted = f"{len(entries):,} {word.replace('_', ' ')}"
    if kind == "regressions":
        files = list(dict.fromkeys(Path(file_name(entry)).name for entry in entries))
        return f"{counted} ({', '.join(files[:_SHOWN])}{', ...' if len(files) > _SHOWN else ''})"
    if uncollected := sum(entry.uncollected for entry in entries if kind == "still_failing"):
        return f"{counted} ({uncollected} before any test ran)"
    if kind == "still_failing" and (changed := sum(entry.changed for entry in entries)):
        return f"{counted} ({changed} in a new way)"
    return counted
