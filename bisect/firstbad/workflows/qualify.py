"""`firstbad qualify`: does a candidate break anything that the baseline did?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from firstbad.envs.cell import Cell
from firstbad.errors import InputError
from firstbad.events import Listener
from firstbad.findings import Entry, QualifyFinding, Verdict
from firstbad.judging import bugs
from firstbad.judging.likeness import Groups, same_bug
from firstbad.options import Options, Settings, validate
from firstbad.repro import script
from firstbad.repro.script import Repro
from firstbad.search import edges
from firstbad.sources.builds import Build
from firstbad.workflows.axes import Grid, shard_of
from firstbad.workflows.bisection.line import Line
from firstbad.workflows.evidence import name_of
from firstbad.workflows.lab import Trial
from firstbad.workflows.session import Session, open_session
from firstbad.workflows.suite import Known, is_pytest, read_suite, scripts_in

KINDS = ("regressions", "fixes", "still_failing", "untested", "flaky", "known", "passing")
_REPEATS = {"regressions": 3, "fixes": 1}


@dataclass(frozen=True)
class Row:
    repro: Repro
    choice: dict[str, str]


@dataclass(frozen=True)
class Pair:
    kind: str
    row: Row
    old: Trial
    new: Trial
    reason: str = ""
    first_bad: str | None = None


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
    suite, options = read_suite(Path("pyproject.toml")), options or Options()
    other_package = options.package and suite.package and options.package != suite.package
    shared = {} if other_package else suite.model_dump(include={"package", "with_", "axes"}, exclude_defaults=True)
    options = options.over(validate(Settings, shared, "pyproject.toml"))
    paths, baseline, candidate = (
        paths or suite.paths,
        baseline or suite.baseline,
        candidate or suite.candidate,
    )
    if not (paths and options.package and baseline and candidate):
        wanted = {
            "PATH": paths,
            "--package": options.package,
            "--baseline": baseline,
            "--candidate": candidate,
        }
        missing = ", ".join(name for name, value in wanted.items() if not value)
        raise InputError(
            f"qualify needs {missing}.", "Give that here, or in [tool.firstbad.qualify] of pyproject.toml."
        )
    with open_session(options, listener) as session:
        trial = Qualification(session, options.package, baseline, candidate)
        finding = trial.run(paths, suite.known, bisect)
        words = [*map(str, paths), "--baseline", baseline, "--candidate", candidate, *(["--bisect"] * bisect)]
        return conclude(session.finish(finding, words, verdict=_verdict))


class Qualification:
    def __init__(self, session: Session, package: str, baseline: str, candidate: str) -> None:
        self.session = session
        self.options = session.machine.options
        self.finder = session.finder(session.machine.profiles.package_of(package))
        self.builds = self.finder.find(baseline), self.finder.find(candidate)
        if package in self.options.axes:
            raise InputError(f"{package} is what is being qualified, so it cannot be an axis too.", "Drop that axis.")
        self.grid = Grid(session, self.options.axes)
        self.finding = QualifyFinding(
            package=self.finder.package,
            baseline=self.builds[0].label,
            candidate=self.builds[1].label,
            axes=self.grid.axes,
            shard=self.options.shard,
        )

    def run(self, paths: Sequence[str | Path], known: list[Known], bisect: bool) -> QualifyFinding:
        lab, repros = self.session.lab, self._load(paths)
        files = [Row(repro, choice) for repro in repros for choice in self.grid.product(len(repros))]
        workers = lab.workers(self.grid.draft(repro, {}, self.builds[:1]) for repro in repros)
        rows = [row for listed in lab.each(self._tests_of, files, workers) for row in listed]
        lab.trials.clear()  # listing tests is no evidence
        pairs = lab.each(self._judge, shard_of(rows, self.options.shard), workers)
        pairs = [self._follow(pair) if bisect and pair.kind == "regressions" else pair for pair in pairs]
        lab.put_first(trial for pair in pairs for trial in (pair.old, pair.new))
        positions = self.session.positions()
        for pair in pairs:
            entry = _entry(pair, positions)
            excuse = next((each.reason for each in known if each.covers(entry)), None)
            if excuse and pair.kind in ("regressions", "still_failing"):
                self.finding.known.append(entry.model_copy(update={"reason": excuse}))
            else:
                getattr(self.finding, pair.kind).append(entry)
        return self.finding

    def _load(self, paths: Sequence[str | Path]) -> list[Repro]:
        profiles, repros = self.session.machine.profiles, []
        for path in dict.fromkeys(scripts_in(paths)):
            try:
                repros.append((script.load_tests if is_pytest(path) else script.load)(path, self.options, profiles))
            except InputError as error:
                if path in map(Path, paths):
                    raise
                if shard_of([path], self.options.shard):
                    self.finding.untested.append(Entry(repro=str(path), reason=error.message))
        helpers = {Path(repro.name).parent / name for repro in repros for name in repro.files}
        repros = [repro for repro in repros if Path(repro.name) not in helpers]
        relevant = [each for each in repros if self.finder.package in map(profiles.package_of, each.own)] or repros
        if len(relevant) < len(repros):
            left_out = [Path(each.name).name for each in repros if each not in relevant]
            self.session.note(f"Left out, since they do not use {self.finder.package}: {', '.join(left_out)}.")
        for name in sorted({name for repro in relevant for name in repro.guessed}):
            self.session.note(f"{name} is installed on a guess from an import's name.")
        return relevant

    def _tests_of(self, row: Row) -> list[Row]:
        """A row for each test of a pytest file; one for the file itself where neither side can list any."""
        if row.repro.test is None:
            return [row]
        names = dict.fromkeys(name for trial in self._both(row) for name in trial.outcome.tests)
        return [Row(replace(row.repro, test=name), row.choice) for name in names] or [row]

    def _both(self, row: Row) -> tuple[Trial, Trial]:
        lab, planner, repro = self.session.lab, self.session.planner(row.repro), row.repro
        before, after = planner.together([self.grid.draft(repro, row.choice, [build]) for build in self.builds])
        bug = bugs.stated(repro.options.expect, False)
        old = lab.test(repro, before, bug)
        # The candidate gets no repairs of its own: a dependency that it forgets is a regression.
        new = lab.test(repro, _held_equal(old, after), repair=False) if old.lock else None
        return old, new if new and new.lock else lab.test(repro, after, bug, repair=not old.outcome.ran)

    def _judge(self, row: Row) -> Pair:
        old, new = self._both(row)
        if unjudged := [trial for trial in (old, new) if not trial.outcome.ran]:
            return Pair("untested", row, old, new, f"{unjudged[0].cell.builds[0]}: {unjudged[0].outcome.reason}")
        kinds = {(True, True): "passing", (True, False): "regressions", (False, True): "fixes"}
        kind = kinds.get((_verdict(old) == "good", _verdict(new) == "good"), "still_failing")
        for _ in range(0 if self.options.quick else _REPEATS.get(kind, 0)):
            for trial in (new, old):
                if _verdict(self.session.lab.again(trial)) != _verdict(trial):
                    return Pair("flaky", row, old, new, f"it both passes and fails on {trial.cell.builds[0]}")
        return Pair(kind, row, old, new)

    def _follow(self, pair: Pair) -> Pair:
        """To the first bad build between the two, in the same environment."""
        old, new = self.builds
        between = [each for each in self.finder.within(None, self.options.pre) if _lies_between(each, old, new)]
        cells = [replace(pair.new.cell, builds=(each, *pair.new.cell.builds[1:]), label=str(each)) for each in between]
        line = Line(self.session, pair.row.repro, "", [old, *between, new], [pair.old.cell, *cells, pair.new.cell])
        line.samples = {0: [pair.old], len(line) - 1: [pair.new]}
        signature = pair.new.outcome.signature
        line.bug = bugs.Failure(signature) if signature else _bug_of(pair.new)
        edge = line.follow(lambda history, known: edges.nearest_edge(history, known, len(line) - 1, -1))
        gap = f"or as early as {line.label(edge.span()[0])}, which cannot be judged" if edge.span() else ""
        return replace(pair, first_bad=line.label(edge.bad), reason=gap)


def _lies_between(build: Build, old: Build, new: Build) -> bool:
    return bool(
        build.number and old.number and old.number < build.number and (not new.number or build.number < new.number)
    )


def _held_equal(old: Trial, cell: Cell) -> Cell:
    assert old.lock
    days = [old.cell.as_of, cell.as_of]
    pins = (f"{name}=={pin.version}" for name, pin in old.lock.pins.items() if not pin.wheel and not pin.url)
    python = old.cell.python if int(old.cell.python.split(".")[1]) in cell.builds[0].pythons else cell.python
    as_of = max(filter(None, days)) if all(days) else None
    return replace(old.cell, label=cell.label, builds=cell.builds, python=python, as_of=as_of, preferences=tuple(pins))


def _bug_of(trial: Trial) -> bugs.Bug:
    """In a suite every failure counts, and so does output that a repro expects of its bug."""
    return bugs.stated(trial.repro.options.expect, any_failure=True) or bugs.AnyFailure()


def _verdict(trial: Trial) -> Verdict:
    return _bug_of(trial).verdict(trial.outcome)


def _entry(pair: Pair, positions: dict[Trial, int]) -> Entry:
    before, after = pair.old.outcome.signature, pair.new.outcome.signature
    return Entry(
        repro=name_of(pair.new),
        axes=pair.row.choice,
        baseline=positions[pair.old],
        candidate=positions[pair.new],
        signature=after or before,
        changed=bool(before and after and not same_bug(before, after)),
        reason=pair.reason,
        first_bad=pair.first_bad,
    )


def conclude(finding: QualifyFinding) -> QualifyFinding:
    """Group the regressions and sum up. It reads only the finding, so it serves merged shards too."""
    groups = Groups()
    for entry in finding.regressions:
        entry.group = groups.add(entry.signature) if entry.signature else None
    counts = {kind: len(getattr(finding, kind)) for kind in KINDS}
    words = {"fixes": ("fix", "fixes"), "regressions": ("regression", "regressions")}
    parts = [f"{n} {words.get(kind, [kind.replace('_', ' ')] * 2)[n != 1]}" for kind, n in counts.items() if n]
    sides = f"{finding.package} {finding.candidate} against {finding.baseline}"
    if finding.regressions:
        names = list(dict.fromkeys(Path(entry.repro).name for entry in finding.regressions))
        parts[0] += f" ({', '.join(names[:3])}{', ...' if len(names) > 3 else ''})"
        finding.summary, finding.exit_status = f"{sides} has {', '.join(parts)}.", 1
    elif sum(counts.values()) > counts["untested"] + counts["flaky"]:
        finding.summary, finding.exit_status = f"{sides} has no regression: {', '.join(parts)}.", 0
    else:
        finding.summary, finding.exit_status = (
            f"Nothing could be tested for {sides}: {', '.join(parts) or 'no repro was found'}.",
            3,
        )
    return finding
