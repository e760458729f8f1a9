"""`firstbad hunt`: the regressions of a release that nobody has reported yet."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import cast

from firstbad import activity
from firstbad.analysis.grid import shard_of
from firstbad.analysis.mixed_environments import releases_between
from firstbad.analysis.stage import Stages
from firstbad.builds.finder import Finder
from firstbad.commands.hunt import record as hunt_finding
from firstbad.commands.hunt.confirm import Examiner
from firstbad.commands.hunt.explorer import Explorer
from firstbad.commands.hunt.finding import HuntFinding, Pairs
from firstbad.commands.hunt.prepare import Ground, prepare
from firstbad.commands.hunt.programs import heat_of
from firstbad.commands.hunt.record import check_folder, conclude, write_regressions
from firstbad.commands.hunt.sentences import notes_on, of_confirmed, of_progress, of_unbuildable
from firstbad.commands.hunt.sweep import Catch, Lead, Sweep
from firstbad.engine.deadline import RESUME, Interrupted
from firstbad.engine.request import Request, open_request
from firstbad.judging.criterion import BugCriterion
from firstbad.model.errors import InputError
from firstbad.model.events import Event, Listener
from firstbad.model.options import Options
from firstbad.model.records import Verdict
from firstbad.model.run import Run
from firstbad.model.space import Space
from firstbad.profiles import load_space

_BATCHES_IN_A_ROUND = 10
_SWEEPS_SHARE = 0.3  # of the time that is left, after which its leads are looked into
_RESERVE = 1 / 8  # of the time limit: for the last leads, and for one reduction
_FOR_ONE_REPRO = ("expect", "any_failure", "pass_after", "files", "as_reported")


def hunt(
    baseline: str,
    candidate: str,
    options: Options | None = None,
    *,
    space: str | Path | None = None,
    output: str | Path | None = None,
    listener: Listener | None = None,
) -> HuntFinding:
    """Try generated programs on two builds of `options.package`.

    `space` is a file that extends or replaces the profile's. Each regression is written to the folder `output`.
    """
    options, folder = options or Options(), Path(output) if output else None
    package = _checked_package(options)
    check_folder(folder)
    with open_request(options, listener) as request:
        finder = request.finder(request.profiles.package_of(package))
        programs = load_space(request.profiles.of(finder.package).space, Path(space) if space else None)
        old, new = finder.find(baseline), finder.find(candidate)
        finding = HuntFinding(
            package=finder.package, baseline=old.label, candidate=new.label, seed=options.seed or 0, shard=options.shard
        )
        work = None
        with request.deadline.guarding(finding):
            ground = prepare(request, programs, old, new, may_warm=not options.cluster)
            if isinstance(ground, Run):
                request.note(of_unbuildable(ground))
            else:
                work = _Work(request, ground, programs, finder, options)
                finding.complete = work.run()
                finding.notes += [] if finding.complete else [RESUME]
        catches = work.record(finding, folder) if work else []
        arguments = ["--baseline", baseline, "--candidate", candidate]
        arguments += [*(["--space", str(space)] if space else []), *(["-o", str(output)] if output else [])]
        try:
            finding = request.finish(conclude(finding), arguments, partial(_verdict, work))
        except Interrupted as interruption:
            write_regressions(cast(HuntFinding, interruption.finding), catches)
            raise
        write_regressions(finding, catches)
        return finding


class _Work:
    """Sweeps and examines in turn, so that whatever has been seen is confirmed before the time runs out."""

    def __init__(self, request: Request, ground: Ground, space: Space, finder: Finder, options: Options) -> None:
        programs, wheels, shard = ground.programs, ground.wheels, options.shard
        changed = {path: texts for path, texts in wheels.changed.items() if path.startswith(space.sources)}
        self._explorer = Explorer(
            programs.menu,
            seed=f"{options.seed or 0} {shard or ''}",
            heat=heat_of(programs.choices, changed) if programs.factors else {},
            slow={choice for choice, variants in programs.choices.items() if any(each.slow for each in variants)},
            share=partial(shard_of, shard=shard),
            is_endless=bool(options.budget),
        )
        index, count = map(int, (shard or "1/1").split("/"))
        examples = itertools.islice(wheels.examples(space.sources), index - 1, None, count)
        self._sweep = Sweep(ground.arena, programs, self._explorer, examples, request.workers, options.budget)
        self.examiner = Examiner(ground.arena, programs, request.runner, request.options.quick)
        self._request = request
        self._ground = ground
        self._finder = finder
        self._scripts = itertools.count()
        self._reserve = _RESERVE * (options.time_limit or 0)

    def run(self) -> bool:
        """False if the time ran out."""
        sweep, time_left = self._sweep, self._request.deadline.time_left
        while not sweep.is_finished and time_left() > self._reserve:
            until = max(time_left() * (1 - _SWEEPS_SHARE), self._reserve) if math.isfinite(time_left()) else 0
            for _ in range(_BATCHES_IN_A_ROUND):
                if not sweep.is_finished and time_left() > until:
                    self._advance()
            self._examine_leads()
        self._each(self._follow, [catch for catch in sweep.leads.catches if not catch.is_followed])
        return sweep.is_finished

    def record(self, finding: HuntFinding, folder: Path | None) -> list[Catch]:
        """Gives the catch of each regression."""
        self._sweep.leads.merge_twins()
        finding.pairs = self._pairs()
        labels = (map(self._ground.programs.label, each) for each in self._explorer.ruled_out())
        finding.ruled_out = list(map(", ".join, labels))
        catches = hunt_finding.record(finding, self._sweep, self._ground, self._request.runner.log, folder)
        finding.notes += notes_on(finding, self._sweep)
        return catches

    def _advance(self) -> None:
        self._sweep.advance()
        if not self._sweep.is_finished:
            self._tell(of_progress(self._sweep, self._pairs()))

    def _examine_leads(self) -> None:
        """What most programs met comes first, and is seen through: half an answer to each would serve nobody."""
        leads = self._sweep.leads
        while due := [lead for lead in leads.all if lead.is_due]:
            due.sort(key=lambda lead: (lead.first.is_fix, lead.first.is_changed_value, -lead.programs))
            self._each(self._examine, due)
            for lead in due:
                if lead.catch:
                    leads.settle(lead)
            leads.merge_twins()

    def _examine(self, lead: Lead) -> None:
        if catch := self.examiner.confirm(lead, self._sweep.free_of(lead.first)):
            if not catch.divergence.is_fix:
                catch.notice = self._ground.wheels.notice_of(catch, self.examiner.log_with_warnings(catch))
            lead.catch = catch
            self._tell(of_confirmed(catch))
            if catch.is_regression and not self._sweep.leads.twin_of(lead):
                self._follow(catch)

    def _follow(self, catch: Catch) -> None:
        request, ground = self._request, self._ground
        locks = ground.old.ran_in, ground.new.ran_in
        between = releases_between(*locks, self._finder, ground.repro.settings.pre, request.profiles)
        self.examiner.find_edge(catch, between, Stages(request, ground.repro))
        if not request.options.quick:
            self.examiner.shrink(catch, request.comparers(ground.repro), self._time_to_shrink())
        catch.is_followed = True

    def _time_to_shrink(self) -> Callable[[], float]:
        """The first script may take all that it needs. Later ones must leave time for the search."""
        time_left = self._request.deadline.time_left
        kept = max(time_left() - self._reserve, 0) if self._reserve and next(self._scripts) else 0
        return lambda: time_left() - kept

    def _each(self, work: Callable[..., None], items: Sequence[object]) -> None:
        workers = self._request.workers
        workers.each(work, items, workers.room_for([self._ground.old.cell]), counted=False)

    def _pairs(self) -> Pairs:
        total, covered, ruled_out = self._explorer.coverage()
        return Pairs(total=total, covered=covered, ruled_out=ruled_out)

    def _tell(self, news: str) -> None:
        activity.tell(Event("news", news))


def _verdict(work: _Work | None, run: Run) -> Verdict:
    return (work and work.examiner.verdicts.get(run)) or BugCriterion().verdict(run)


def _checked_package(options: Options) -> str:
    if stray := next((name for name in _FOR_ONE_REPRO if getattr(options, name)), None):
        flag = "file" if stray == "files" else stray.replace("_", "-")
        raise InputError(f"--{flag} describes one repro, and a hunt writes its own.", "Leave it out.")
    if not options.package:
        raise InputError("hunt needs --package.", "Name the package whose builds are to be compared.")
    return options.package
