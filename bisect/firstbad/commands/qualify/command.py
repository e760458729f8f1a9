"""`firstbad qualify`: does a candidate break anything that the baseline did?"""

from collections.abc import Sequence
from pathlib import Path

from firstbad.analysis.grid import Grid, place_of, shard_of
from firstbad.analysis.stage import Stages
from firstbad.commands.qualify.collect import collect
from firstbad.commands.qualify.compare import KINDS, Pair, Row, Sides
from firstbad.commands.qualify.finding import Entry, QualifyFinding, can_pass
from firstbad.commands.qualify.sentences import of_pair, of_qualification
from firstbad.commands.qualify.suite import Known, Suite, read_suite
from firstbad.engine.deadline import status_for_no_answer
from firstbad.engine.request import Request, open_request
from firstbad.judging.same_bug import FailureGroups
from firstbad.model.errors import InputError
from firstbad.model.events import Listener
from firstbad.model.options import Options
from firstbad.model.sentences import count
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
    options, paths = options.over(suite.settings()), paths or suite.paths
    package, baseline, candidate = options.package, baseline or suite.baseline, candidate or suite.candidate
    if not (paths and package and baseline and candidate):
        wanted = {"PATH": paths, "--package": package, "--baseline": baseline, "--candidate": candidate}
        missing = ", ".join(name for name, value in wanted.items() if not value)
        raise InputError(
            f"qualify needs {missing}.", "Give that here, or in [tool.firstbad.qualify] of pyproject.toml."
        )
    with open_request(options, listener) as request:
        finder = request.finder(request.profiles.package_of(package))
        if finder.package in map(request.profiles.package_of, options.axes):
            raise InputError(f"{package} is what is being qualified, so it cannot be an axis too.", "Drop that axis.")
        old, new = finder.find(baseline), finder.find(candidate)
        if old == new:
            request.note(f"The baseline and the candidate are both {new}.")
        grid = Grid(request, options.axes, options.pre)
        sides = Sides(old, new, grid, request.planner, request.runner, request.profiles, request.options.quick)
        finding = QualifyFinding(
            package=finder.package, baseline=old.label, candidate=new.label, axes=grid.axes, shard=options.shard
        )
        files = _files(request, finding, paths, grid, suite.known)
        at_once = request.workers.room_for(grid.draft(file.repro, file.choice, [old]) for file in files)
        pairs: list[Pair] = []
        with request.deadline.guarding(finding, lambda: _so_far(pairs, suite.known)):
            request.workers.each(lambda file: pairs.extend(sides.judge(file)), files, at_once)
            for place, pair in enumerate(pairs if bisect else ()):
                if pair.can_be_followed and not _excuse(pair, suite.known):
                    pairs[place] = sides.follow(pair, finder, Stages(request, pair.row.repro))
        pairs.sort(key=lambda pair: (pair.row.repro.script.title, place_of(pair.row.choice, grid.axes)))
        _record(finding, pairs, suite.known, request.runner.log)
        arguments = [*map(str, paths), "--baseline", baseline, "--candidate", candidate]
        return conclude(request.finish(finding, [*arguments, "--bisect"] if bisect else arguments, sides.verdict))


def conclude(finding: QualifyFinding) -> QualifyFinding:
    """Order the entries, group the regressions and sum up. It reads only the finding, so it serves merged shards."""
    for kind in KINDS:
        getattr(finding, kind).sort(key=lambda entry: (entry.repro, place_of(entry.axes, finding.axes)))
    groups = FailureGroups()
    for entry in finding.regressions:
        entry.group = groups.add(entry.signature) if entry.signature else None
    if not finding.complete:
        finding.exit_status = 1 if finding.regressions else status_for_no_answer(finding)
        return finding
    if finding.regressions:
        finding.exit_status = 1
    elif can_pass(finding):
        finding.exit_status = 0
    else:
        finding.exit_status = status_for_no_answer(finding)
    finding.summary = of_qualification(finding)
    return finding


def _so_far(pairs: list[Pair], known: Sequence[Known]) -> str:
    regressions = sum(pair.kind == "regressions" and not _excuse(pair, known) for pair in pairs)
    return f"{count(regressions, 'regression')} in the {count(len(pairs), 'check')} made so far"


def _suite_for(package: str | None, paths: Sequence[str | Path]) -> Suite:
    """The project's table means nothing for another package, and its matrix nothing for another suite."""
    suite = read_suite(Path("pyproject.toml"))
    if package and suite.settings().package not in (None, package):
        return Suite()
    own = [Path(each).resolve() for each in suite.paths]
    given = [Path(str(each).partition("::")[0]).resolve() for each in paths]
    is_its_suite = not own or all(any(map(path.is_relative_to, own)) for path in given)
    return suite if is_its_suite else suite.model_copy(update={"axes": {}, "with_": []})


def _files(
    request: Request, finding: QualifyFinding, paths: Sequence[str | Path], grid: Grid, known: Sequence[Known]
) -> Sequence[Row]:
    """This shard's files, each in its cells. To deal out single tests, every shard would build every cell."""
    contents = collect(paths, finding.package, request.loader, request.profiles)
    finding.notes += contents.notes
    tests = contents.unreadable_tests
    unreadable = [Entry(repro=name, reason=why, uncollected=name in tests) for name, why in contents.unreadable.items()]
    for entry in shard_of(unreadable, finding.shard):
        excuse = next((each.reason for each in known if entry.uncollected and each.covers(entry)), None)
        entry.reason = excuse or entry.reason
        (finding.known if excuse else finding.untested).append(entry)
    choices = grid.product(len(contents.repros))
    return shard_of([Row(repro, choice) for repro in contents.repros for choice in choices], finding.shard)


def _record(finding: QualifyFinding, pairs: list[Pair], known: Sequence[Known], run_log: RunLog) -> None:
    run_log.put_first(sorted(run_log.runs, key=lambda run: (run.spec.script.title, run.cell.label)))
    run_log.put_first(run for pair in pairs for run in (pair.old, pair.new))
    positions = run_log.positions()
    for pair in pairs:
        entry, excuse = _entry(pair), _excuse(pair, known)
        entry.baseline, entry.candidate = positions[pair.old], positions[pair.new]
        entry.reason = excuse or of_pair(pair)
        getattr(finding, "known" if excuse else pair.kind).append(entry)


def _excuse(pair: Pair, known: Sequence[Known]) -> str | None:
    """The project's reason, for a failure that it knows of."""
    if pair.kind not in ("regressions", "still_failing") and not pair.is_uncollected:
        return None
    return next((each.reason for each in known if each.covers(_entry(pair))), None)


def _entry(pair: Pair) -> Entry:
    script = pair.row.repro.script
    return Entry(
        repro=script.name if script.is_whole_file else script.title,
        axes=pair.row.choice,
        signature=pair.new.outcome.signature or pair.old.outcome.signature,
        changed=pair.changed,
        uncollected=pair.is_uncollected,
        first_bad=pair.first_bad.label if pair.first_bad else None,
    )
