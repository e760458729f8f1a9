"""`firstbad qualify`: checks whether a candidate breaks anything that works on the baseline."""

from collections.abc import Sequence
from pathlib import Path

from firstbad.analysis.grid import Grid, axis_positions, items_in_shard
from firstbad.commands.qualify.causes import CauseSearch
from firstbad.commands.qualify.compare import KINDS, Row, RowComparer, RowComparison
from firstbad.commands.qualify.defaults import Question, with_defaults
from firstbad.commands.qualify.finding import Entry, QualifyFinding, can_pass
from firstbad.commands.qualify.rows import SuiteRows, find_rows
from firstbad.commands.qualify.schedule import Schedule
from firstbad.commands.qualify.sentences import describe_pair, summarize_qualification
from firstbad.commands.qualify.shards import Durations, rows_in_shard
from firstbad.commands.qualify.since import EarlierQualification
from firstbad.commands.qualify.suite import KnownFailure, Suite, read_suite
from firstbad.commands.qualify.upgrades import Upgrades
from firstbad.engine.deadline import status_for_no_answer
from firstbad.engine.request import Request, open_request
from firstbad.judging.same_bug import FailureGroups
from firstbad.model.build import Build
from firstbad.model.errors import InputError
from firstbad.model.events import Listener
from firstbad.model.options import Options
from firstbad.model.sentences import count_noun, join_first_few
from firstbad.repro.shipped import PREFIX
from firstbad.runner.run_log import RunLog


def qualify(
    paths: Sequence[str | Path] = (),
    baseline: str | None = None,
    candidate: str | None = None,
    options: Options | None = None,
    *,
    bisect: bool = False,
    listener: Listener | None = None,
) -> QualifyFinding:
    """Run a suite on two builds of `options.package`. What is not given comes from ./pyproject.toml."""
    options = options or Options()
    paths = [paths] if isinstance(paths, str | Path) else paths
    suite = _suite_for(options.package, paths)
    options, paths = options.merged_over(suite.settings()), paths or suite.paths
    options, paths, baseline, candidate = with_defaults(Question(options, paths, baseline, candidate), bisect, listener)
    package, baseline, candidate = options.package, baseline or suite.baseline, candidate or suite.candidate
    if not (paths and package and baseline and candidate):
        wanted = {"PATH": paths, "--package": package, "--baseline": baseline, "--candidate": candidate}
        missing = ", ".join(name for name, value in wanted.items() if not value)
        raise InputError(
            f"qualify needs {missing}.", "Give it on the command line, or in [tool.firstbad.qualify] of pyproject.toml."
        )
    with open_request(options, listener) as request:
        finder = request.finder(request.profiles.package_name(package))
        if finder.package in map(request.profiles.package_name, options.axes):
            raise InputError(
                f"{package} is the package being qualified, so it cannot be an axis too.", "Remove that --axis."
            )
        earlier, causes = EarlierQualification(request, finder.package, paths), CauseSearch(request)
        upgrades = Upgrades(request, options.dependencies) if options.dependencies else None
        old, new = finder.find(baseline), finder.find(candidate)
        _name_release_of_tests(request, old, new)
        if old == new and not upgrades:
            request.note(f"The baseline and the candidate are both {new}.")
        grid = Grid(request, options.axes, options.pre)
        sides = RowComparer(request, old, new, grid, earlier, upgrades)
        finding = QualifyFinding(
            package=finder.package, baseline=old.label, candidate=new.label, axes=grid.axes, shard=options.shard
        )
        durations = Durations(options.durations or options.since)
        found = find_rows(request, sides, finder.package, paths, grid)
        _add_unrunnable(finding, found, suite.known)
        rows, finding.shard_plan = rows_in_shard(found.rows, options.shard, durations)
        schedule = Schedule(request, sides, grid, rows)
        pairs = schedule.pairs
        with request.deadline.enforce(finding, lambda: _describe_progress(schedule, suite.known)):
            schedule.run(durations)
            for place, pair in enumerate(pairs if bisect else ()):
                if pair.can_be_bisected and not _known_reason(pair, suite.known):
                    pairs[place] = sides.bisect(pair)
            causes.explain([pair for pair in pairs if pair.can_be_bisected and not _known_reason(pair, suite.known)])
        pairs.sort(key=lambda pair: (pair.row.repro.script.title, axis_positions(pair.row.choice, grid.axes)))
        _add_entries(finding, pairs, suite.known, request.runner.log)
        _add_not_reached(finding, schedule)
        finding.notes += schedule.notes()
        earlier.record(finding)
        causes.record(finding)
        if upgrades:
            upgrades.record(finding)
        arguments = [*map(str, paths), "--baseline", baseline, "--candidate", candidate]
        return conclude(request.finish(finding, [*arguments, "--bisect"] if bisect else arguments, sides.verdict))


def conclude(finding: QualifyFinding) -> QualifyFinding:
    """Group the regressions, and set the exit status and the summary. It also works on merged shards."""
    for kind in KINDS:
        getattr(finding, kind).sort(key=lambda entry: (entry.repro, axis_positions(entry.axes, finding.axes)))
    groups = FailureGroups()
    for entry in finding.regressions:
        entry.group = groups.add(entry.signature) if entry.signature else None
    if finding.regressions:
        finding.exit_status = 1
    elif finding.complete and can_pass(finding):
        finding.exit_status = 0
    else:
        finding.exit_status = status_for_no_answer(finding)
    if finding.complete:
        finding.summary = summarize_qualification(finding)
    return finding


def _describe_progress(schedule: Schedule, known: Sequence[KnownFailure]) -> str:
    pairs, files = schedule.pairs, list(dict.fromkeys(row.repro.name for row in schedule.not_reached()))
    checks = sum(len(pair.tests) or 1 for pair in pairs)
    regressions = sum(pair.kind == "regressions" and not _known_reason(pair, known) for pair in pairs)
    so_far = f"{count_noun(regressions, 'regression')} in the {count_noun(checks, 'check')} made so far"
    return (
        f"{so_far}, and {count_noun(len(files), 'file')} not reached ({join_first_few(files, 3)})" if files else so_far
    )


def _name_release_of_tests(request: Request, baseline: Build, candidate: Build) -> None:
    """Replace `baseline` or `candidate` in --tests-from by that build's version or commit."""
    side = request.options.tests_from
    if not (build := {"baseline": baseline, "candidate": candidate}.get(side or "")):
        return
    if not build.release and not build.commit:
        raise InputError(
            f"The {side} is not a release or a commit, so --tests-from {side} names no tests.",
            "Give --tests-from a git revision or an sdist.",
        )
    source = build.commit.sha if build.commit else build.label
    request.options = request.options.model_copy(update={"tests_from": source})


def _suite_for(package: str | None, paths: Sequence[str | Path]) -> Suite:
    """Read the suite's settings from ./pyproject.toml, as far as they apply to this command.

    They are ignored for another package. Their axes and extra packages are ignored for paths outside the suite.
    """
    suite = read_suite(Path("pyproject.toml"))
    if package and suite.settings().package not in (None, package):
        return Suite()
    own = list(map(_resolved, suite.paths))
    given = list(map(_resolved, paths))
    is_its_suite = not own or all(any(map(path.is_relative_to, own)) for path in given)
    return suite if is_its_suite else suite.model_copy(update={"axes": {}, "with_": []})


def _resolved(path: str | Path) -> Path:
    return Path(str(path).partition("::")[0].replace(PREFIX, f"{PREFIX}/")).resolve()


def _add_unrunnable(finding: QualifyFinding, found: SuiteRows, known: Sequence[KnownFailure]) -> None:
    """Add the suite's notes to the finding, and this shard's part of the files that cannot be run."""
    finding.notes += found.notes
    for entry in items_in_shard(found.unrunnable, finding.shard):
        known_reason = next((each.reason for each in known if entry.uncollected and each.covers(entry)), None)
        entry.reason = known_reason or entry.reason
        (finding.known if known_reason else finding.untested).append(entry)


def _add_not_reached(finding: QualifyFinding, schedule: Schedule) -> None:
    for row in schedule.not_reached():
        finding.not_reached.append(Entry(repro=_name(row), axes=row.choice, reason=schedule.why_not_reached(row)))


def _add_entries(
    finding: QualifyFinding, pairs: list[RowComparison], known: Sequence[KnownFailure], run_log: RunLog
) -> None:
    """Put the runs in a stable order, and add an entry to the finding for each pair."""
    run_log.put_first(sorted(run_log.runs, key=lambda run: (run.spec.script.title, run.cell.label)))
    run_log.put_first(run for pair in pairs for run in (pair.old, pair.new))
    positions = run_log.positions()
    for pair in pairs:
        entry, known_reason = _make_entry(pair), _known_reason(pair, known)
        entry.baseline, entry.candidate = positions[pair.old], positions[pair.new]
        entry.reason = known_reason or describe_pair(pair)
        entries = [
            entry.model_copy(update={"repro": f"{entry.repro}::{test}", "seconds": seconds})
            for test, seconds in pair.tests.items()
        ]
        getattr(finding, "known" if known_reason else pair.kind).extend(entries or [entry])


def _known_reason(pair: RowComparison, known: Sequence[KnownFailure]) -> str | None:
    """Return the reason that the project gives for this failure, if it lists it as known."""
    if pair.kind not in ("regressions", "still_failing") and not pair.is_uncollected:
        return None
    return next((each.reason for each in known if each.covers(_make_entry(pair))), None)


def _make_entry(pair: RowComparison) -> Entry:
    return Entry(
        repro=_name(pair.row),
        axes=pair.row.choice,
        signature=pair.new.outcome.signature or pair.old.outcome.signature,
        changed=pair.fails_differently,
        uncollected=pair.is_uncollected,
        first_bad=pair.first_bad.label if pair.first_bad else None,
    )


def _name(row: Row) -> str:
    script = row.repro.script
    return script.name if script.runs_all_tests else script.title
