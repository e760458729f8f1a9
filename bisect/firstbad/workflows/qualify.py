"""`firstbad qualify`: does a candidate break anything that the baseline did?"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from firstbad.judging.likeness import Groups
from firstbad.model.errors import InputError
from firstbad.model.events import Listener
from firstbad.model.findings import Entry, QualifyFinding
from firstbad.model.options import Options
from firstbad.workflows.axes import Grid, shard_of
from firstbad.workflows.evidence import name_of
from firstbad.workflows.session import Session, open_session
from firstbad.workflows.sides import Kind, Pair, Row, Sides
from firstbad.workflows.suite import Known, Suite, collect, read_suite

KINDS: tuple[Kind, ...] = get_args(Kind)
_SINGULAR = {"regressions": "regression", "fixes": "fix"}
_NAMES_SHOWN = 3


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
    with open_session(options, listener) as session:
        qualification = Qualification(session, package, baseline, candidate)
        finding = qualification.run(paths, suite.known, bisect)
        words = [*map(str, paths), "--baseline", baseline, "--candidate", candidate, *(["--bisect"] * bisect)]
        return conclude(session.finish(finding, words, verdict=qualification.sides.verdict))


def _suite_for(package: str | None, paths: Sequence[str | Path]) -> Suite:
    """The project's table means nothing for another package, and its matrix nothing for another suite."""
    suite = read_suite(Path("pyproject.toml"))
    if package and suite.settings().package not in (None, package):
        return Suite()
    own = [Path(each).resolve() for each in suite.paths]
    given = [Path(str(each).partition("::")[0]).resolve() for each in paths]
    is_its_suite = not own or all(any(map(path.is_relative_to, own)) for path in given)
    return suite if is_its_suite else suite.model_copy(update={"axes": {}, "with_": []})


class Qualification:
    def __init__(self, session: Session, package: str, baseline: str, candidate: str) -> None:
        self.session = session
        self.options = session.machine.options
        package_of = session.machine.profiles.package_of
        finder = session.finder(package_of(package))
        if finder.package in map(package_of, self.options.axes):
            raise InputError(f"{package} is what is being qualified, so it cannot be an axis too.", "Drop that axis.")
        self.baseline, other = finder.find(baseline), finder.find(candidate)
        if self.baseline == other:
            session.note(f"The baseline and the candidate are both {other}.")
        self.grid = Grid(session, self.options.axes)
        self.sides = Sides(session, self.grid, self.baseline, other)
        self.finding = QualifyFinding(
            package=finder.package,
            baseline=self.baseline.label,
            candidate=other.label,
            axes=self.grid.axes,
            shard=self.options.shard,
        )

    def run(self, paths: Sequence[str | Path], known: Sequence[Known], bisect: bool) -> QualifyFinding:
        pairs = [_excused(pair, known) for pair in self._judge(self._files(paths))]
        if bisect:
            pairs = [self.sides.follow(pair) if pair.kind == "regressions" else pair for pair in pairs]
        lab = self.session.lab
        lab.put_first(sorted(lab.trials, key=lambda trial: (name_of(trial), trial.cell.label)))
        lab.put_first(trial for pair in pairs for trial in (pair.old, pair.new))
        positions = self.session.positions()
        for pair in pairs:
            entry = _entry(pair)
            entry.baseline, entry.candidate = positions[pair.old], positions[pair.new]
            getattr(self.finding, pair.kind).append(entry)
        return self.finding

    def _files(self, paths: Sequence[str | Path]) -> Sequence[Row]:
        """This shard's files, each in its cells. To deal out single tests, every shard would build every cell."""
        contents = collect(paths, self.finding.package, self.options, self.session.machine.profiles)
        self.finding.notes += contents.notes
        unreadable = [Entry(repro=name, reason=reason) for name, reason in contents.unreadable.items()]
        self.finding.untested += shard_of(unreadable, self.options.shard)
        choices = self.grid.product(len(contents.repros))
        return shard_of([Row(repro, choice) for repro in contents.repros for choice in choices], self.options.shard)

    def _judge(self, files: Sequence[Row]) -> list[Pair]:
        lab = self.session.lab
        workers = lab.workers(self.grid.draft(file.repro, file.choice, [self.baseline]) for file in files)
        rows = [row for listed in lab.each(self.sides.rows_of, files, workers, counted=False) for row in listed]
        lab.trials.clear()  # listing tests is no evidence
        return lab.each(self.sides.judge, rows, workers)


def _excused(pair: Pair, known: Sequence[Known]) -> Pair:
    reasons = (each.reason for each in known if each.covers(_entry(pair)))
    reason = next(reasons, None) if pair.kind in ("regressions", "still_failing") else None
    return replace(pair, kind="known", reason=reason) if reason else pair


def _entry(pair: Pair) -> Entry:
    return Entry(
        repro=name_of(pair.new),
        axes=pair.row.choice,
        signature=pair.new.outcome.signature or pair.old.outcome.signature,
        changed=pair.changed,
        reason=pair.reason,
        first_bad=pair.first_bad,
    )


def conclude(finding: QualifyFinding) -> QualifyFinding:
    """Order the entries, group the regressions and sum up. It reads only the finding, so it serves merged shards."""
    for kind in KINDS:
        getattr(finding, kind).sort(key=lambda entry: (entry.repro, place_of(entry.axes, finding.axes)))
    groups = Groups()
    for entry in finding.regressions:
        entry.group = groups.add(entry.signature) if entry.signature else None
    counts = ", ".join(_count(kind, getattr(finding, kind)) for kind in KINDS if getattr(finding, kind))
    sides = f"{finding.package} {finding.candidate} against {finding.baseline}"
    sides += f" (shard {finding.shard})" if finding.shard else ""
    if finding.regressions:
        finding.exit_status, finding.summary = 1, f"{sides} has {counts}."
    elif finding.passing or finding.fixes or finding.still_failing or finding.known:
        finding.exit_status, finding.summary = 0, f"{sides} has no regression: {counts}."
    else:
        finding.exit_status, finding.summary = 3, f"Nothing could be tested for {sides}: {counts or 'no repro'}."
    return finding


def place_of(choice: dict[str, str], axes: dict[str, list[str]]) -> list[int]:
    """Sorts cells in the order in which the axes list their values."""
    return [values.index(choice[name]) for name, values in axes.items() if choice.get(name) in values]


def _count(kind: Kind, entries: list[Entry]) -> str:
    word = _SINGULAR.get(kind, kind) if len(entries) == 1 else kind
    detail = ""
    if kind == "regressions":
        files = list(dict.fromkeys(Path(entry.repro.partition("::")[0]).name for entry in entries))
        detail = ", ".join(files[:_NAMES_SHOWN] + ["..."] * (len(files) > _NAMES_SHOWN))
    elif kind == "still_failing" and (changed := sum(entry.changed for entry in entries)):
        detail = f"{changed} in a new way"
    return f"{len(entries)} {word.replace('_', ' ')}" + (f" ({detail})" if detail else "")
