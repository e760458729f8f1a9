"""`firstbad qualify`: checks whether a candidate breaks anything that works on the baseline."""

from collections.abc import Sequence
from pathlib import Path

from firstbad.analysis.grid import Grid, axis_positions, items_in_shard
from firstbad.commands.qualify.causes import CauseSearch
from firstbad.commands.qualify.compare import KINDS, Row, RowComparer, RowComparison
from firstbad.commands.qualify.defaults import Question, with_defaults
from firstbad.commands.qualify.finding import Entry, QualifyFinding, can_pass
from firstbad.commands.qualify.sentences import describe_pair, summarize_qualification
from firstbad.commands.qualify.since import EarlierQualification
from firstbad.commands.qualify.suite import KnownFailure, Suite, collect, read_suite
from firstbad.commands.qualify.upgrades import Upgrades
from firstbad.engine.deadline import status_for_no_answer
from firstbad.engine.request import Request, open_request
from firstbad.judging.same_bug import FailureGroups
from firstbad.model.errors import InputError
from firstbad.model.events import Listener
from firstbad.model.options import Options
from firstbad.model.sentences import count_noun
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
        if old == new and not upgrades:
            request.note(f"The baseline and the candidate are both {new}.")
        grid = Grid(request, options.axes, options.pre)
        sides = RowComparer(request, old, new, grid, earlier, upgrades)
        finding = QualifyFinding(
            package=finder.package, baseline=old.label, candidate=new.label, axes=grid.axes, shard=options.shard
        )
        files = _collect_rows(request, finding, paths, grid, suite.known)
        at_once = request.workers.parallel_limit(grid.draft(file.repro, file.choice, [old]) for file in files)
        pairs: list[RowComparison] = []
        with request.deadline.enforce(finding, lambda: _describe_progress(pairs, suite.known)):
            request.workers.map_parallel(lambda file: pairs.extend(sides.judge(file)), files, at_once)
            for place, pair in enumerate(pairs if bisect else ()):
                if pair.can_be_bisected and not _known_reason(pair, suite.known):
                    pairs[place] = sides.bisect(pair)
            causes.explain([pair for pair in pairs if pair.can_be_bisected and not _known_reason(pair, suite.known)])
        pairs.sort(key=lambda pair: (pair.row.repro.script.title, axis_positions(pair.row.choice, grid.axes)))
        _add_entries(finding, pairs, suite.known, request.runner.log)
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


def _describe_progress(pairs: list[RowComparison], known: Sequence[KnownFailure]) -> str:
    regressions = sum(pair.kind == "regressions" and not _known_reason(pair, known) for pair in pairs)
    return f"{count_noun(regressions, 'regression')} in the {count_noun(len(pairs), 'check')} made so far"


def _suite_for(package: str | None, paths: Sequence[str | Path]) -> Suite:
    """Read the suite's settings from ./pyproject.toml, as far as they apply to this command.

    They are ignored for another package. Their axes and extra packages are ignored for paths outside the suite.
    """
    suite = read_suite(Path("pyproject.toml"))
    if package and suite.settings().package not in (None, package):
        return Suite()
    own = [Path(each).resolve() for each in suite.paths]
    given = [Path(str(each).partition("::")[0]).resolve() for each in paths]
    is_its_suite = not own or all(any(map(path.is_relative_to, own)) for path in given)
    return suite if is_its_suite else suite.model_copy(update={"axes": {}, "with_": []})


def _collect_rows(
    request: Request, finding: QualifyFinding, paths: Sequence[str | Path], grid: Grid, known: Sequence[KnownFailure]
) -> Sequence[Row]:
    """Return this shard's files, each once for every cell, and add the unreadable files to the finding.

    Shards get whole files. If they got single tests, every shard would have to install every cell.
    """
    collected = collect(paths, finding.package, request.loader, request.profiles)
    finding.notes += collected.notes
    tests = collected.unreadable_tests
    unreadable = [
        Entry(repro=name, reason=why, uncollected=name in tests) for name, why in collected.unreadable.items()
    ]
    for entry in items_in_shard(unreadable, finding.shard):
        known_reason = next((each.reason for each in known if entry.uncollected and each.covers(entry)), None)
        entry.reason = known_reason or entry.reason
        (finding.known if known_reason else finding.untested).append(entry)
    choices = grid.product(len(collected.repros))
    return items_in_shard([Row(repro, choice) for repro in collected.repros for choice in choices], finding.shard)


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
        getattr(finding, "known" if known_reason else pair.kind).append(entry)


def _known_reason(pair: RowComparison, known: Sequence[KnownFailure]) -> str | None:
    """Return the reason that the project gives for this failure, if it lists it as known."""
    if pair.kind not in ("regressions", "still_failing") and not pair.is_uncollected:
        return None
    return next((each.reason for each in known if each.covers(_make_entry(pair))), None)


def _make_entry(pair: RowComparison) -> Entry:
    script = pair.row.repro.script
    return Entry(
        repro=script.name if script.runs_all_tests else script.title,
        axes=pair.row.choice,
        signature=pair.new.outcome.signature or pair.old.outcome.signature,
        changed=pair.fails_differently,
        uncollected=pair.is_uncollected,
        first_bad=pair.first_bad.label if pair.first_bad else None,
    )
