"""`firstbad hunt`: the regressions of a release that nobody has reported yet."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import cast

from firstbad import activity
from firstbad.analysis.grid import items_in_shard
from firstbad.builds.finder import Finder
from firstbad.commands.hunt.chooser import ProgramChooser
from firstbad.commands.hunt.confirm import Confirmer
from firstbad.commands.hunt.finding import HuntFinding
from firstbad.commands.hunt.loop import ConfirmedDifference, DifferenceGroup, ProgramLoop
from firstbad.commands.hunt.prepare import HuntSetup, prepare
from firstbad.commands.hunt.programs import relevance_to_changes
from firstbad.commands.hunt.record import check_folder, conclude, fill_in_finding, percent_covered, write_regressions
from firstbad.engine.deadline import HOW_TO_RESUME, Interrupted
from firstbad.engine.request import Request, open_request
from firstbad.judging.criterion import BugCriterion
from firstbad.model.errors import InputError
from firstbad.model.events import Event, Listener
from firstbad.model.options import Options
from firstbad.model.records import Verdict
from firstbad.model.run import Run
from firstbad.model.sentences import as_sentence, count_noun
from firstbad.model.space import Space
from firstbad.profiles import load_space

_BATCHES_IN_A_ROUND = 10
_SEARCH_SHARE = 0.3  # of the time that is left; then the differences found so far are confirmed
_RESERVE = 1 / 8  # of the time limit: kept to confirm the last differences, and to reduce one script
_OPTIONS_FOR_ONE_REPRO = ("expect", "any_failure", "pass_after", "files", "as_reported")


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
        finder = request.finder(request.profiles.package_name(package))
        program_space = load_space(request.profiles.get(finder.package).space, Path(space) if space else None)
        old, new = finder.find(baseline), finder.find(candidate)
        finding = HuntFinding(
            package=finder.package, baseline=old.label, candidate=new.label, seed=options.seed or 0, shard=options.shard
        )
        work = None
        with request.deadline.enforce(finding):
            setup = prepare(request, program_space, old, new, may_warm=not options.cluster)
            if isinstance(setup, Run):
                request.note(as_sentence(f"{setup.build} cannot be installed: {setup.outcome.reason}"))
            else:
                work = _Hunt(request, setup, program_space, finder, options)
                finding.complete = work.run()
                finding.notes += [] if finding.complete else [HOW_TO_RESUME]
        regressions = work.record(finding, folder) if work else []
        arguments = ["--baseline", baseline, "--candidate", candidate]
        arguments += [*(["--space", str(space)] if space else []), *(["-o", str(output)] if output else [])]
        try:
            finding = request.finish(conclude(finding), arguments, partial(_verdict, work))
        except Interrupted as interruption:
            write_regressions(cast(HuntFinding, interruption.finding), regressions)
            raise
        write_regressions(finding, regressions)
        return finding


class _Hunt:
    """Runs programs and confirms their differences in turn, so that few are unconfirmed when the time runs out."""

    def __init__(self, request: Request, setup: HuntSetup, space: Space, finder: Finder, options: Options) -> None:
        programs, sources, shard = setup.programs, setup.sources, options.shard
        changed = {path: texts for path, texts in sources.changed.items() if path.startswith(space.sources)}
        self._chooser = ProgramChooser(
            programs.table,
            seed=f"{options.seed or 0} {shard or ''}",
            relevance=relevance_to_changes(programs.choices, changed) if programs.factors else {},
            slow={choice for choice, variants in programs.choices.items() if any(each.slow for each in variants)},
            share=partial(items_in_shard, shard=shard),
            is_endless=bool(options.budget),
        )
        index, shards = map(int, (shard or "1/1").split("/"))
        examples = itertools.islice(sources.examples(space.sources), index - 1, None, shards)
        self._loop = ProgramLoop(setup, self._chooser, examples, request.workers, options.budget)
        self.confirmer = Confirmer(request, setup)
        self._request = request
        self._setup = setup
        self._finder = finder
        self._scripts_reduced = itertools.count()
        self._reserve = _RESERVE * (options.time_limit or 0)

    def run(self) -> bool:
        """Run the hunt. Return whether it finished before the time ran out."""
        loop, time_left = self._loop, self._request.deadline.time_left
        while not loop.is_finished and time_left() > self._reserve:
            until = max(time_left() * (1 - _SEARCH_SHARE), self._reserve) if math.isfinite(time_left()) else 0
            for _ in range(_BATCHES_IN_A_ROUND):
                if not loop.is_finished and time_left() > until:
                    self._run_batch()
            self._confirm_groups()
        confirmed = [group.confirmed for group in loop.groups.all if group.confirmed]
        self._in_parallel(self._bisect_and_reduce, [each for each in confirmed if not each.is_bisected])
        return loop.is_finished

    def record(self, finding: HuntFinding, folder: Path | None) -> list[ConfirmedDifference]:
        """Fill in the finding. Return the confirmed difference behind each of its regressions."""
        self._loop.groups.merge_duplicates()
        finding.pairs = self._chooser.coverage()
        finding.ruled_out = [", ".join(map(self._setup.programs.label, each)) for each in self._chooser.ruled_out()]
        return fill_in_finding(finding, self._loop, self._setup, self._request.runner.log, folder)

    def _run_batch(self) -> None:
        loop = self._loop
        loop.run_batch()
        if not loop.is_finished:
            pairs = self._chooser.coverage()
            covered = f"{percent_covered(pairs)}% of the pairs covered, " if pairs.total else ""
            tried, found = count_noun(loop.counts.total(), "program"), count_noun(len(loop.groups.all), "difference")
            activity.report_progress(Event("news", f"{tried} tried, {covered}{found} seen."))

    def _confirm_groups(self) -> None:
        """Confirm the waiting groups of differences: new failures first, and of those the most frequent."""
        groups = self._loop.groups
        while waiting := [group for group in groups.all if group.awaits_confirmation]:
            waiting.sort(key=lambda group: (group.first.is_fix, group.first.is_changed_value, -group.programs))
            self._in_parallel(self._confirm_group, waiting)
            for group in waiting:
                if group.confirmed:
                    groups.split_off_other_causes(group)
            groups.merge_duplicates()

    def _confirm_group(self, group: DifferenceGroup) -> None:
        """Confirm one group. Bisect a new regression at once, so that it is complete if the time runs out."""
        if confirmed := self.confirmer.confirm(group, self._loop.passing_points_for(group.first)):
            group.confirmed = confirmed
            is_fix = confirmed.difference.is_fix
            kind = "A fix" if is_fix else "An announced change" if confirmed.notice else "A regression"
            activity.report_progress(Event("news", f"{kind}: {confirmed.bad.outcome}"))
            if confirmed.is_regression and not self._loop.groups.earlier_duplicate(group):
                self._bisect_and_reduce(confirmed)

    def _bisect_and_reduce(self, confirmed: ConfirmedDifference) -> None:
        self.confirmer.bisect(confirmed, self._finder)
        if not self._request.options.quick:
            self.confirmer.reduce_script(confirmed, self._time_to_shrink())
        confirmed.is_bisected = True

    def _time_to_shrink(self) -> Callable[[], float]:
        """Return a countdown for one reduction. The first may use all the time left, later ones only the reserve."""
        time_left = self._request.deadline.time_left
        kept = max(time_left() - self._reserve, 0) if self._reserve and next(self._scripts_reduced) else 0
        return lambda: time_left() - kept

    def _in_parallel(self, work: Callable[..., None], items: Sequence[object]) -> None:
        workers = self._request.workers
        workers.map_parallel(work, items, workers.parallel_limit([self._setup.old.cell]), counted=False)


def _verdict(work: _Hunt | None, run: Run) -> Verdict:
    """Return the verdict that the hunt gave a run, or else the default verdict for its outcome."""
    return (work and work.confirmer.verdicts.get(run)) or BugCriterion().verdict(run)


def _checked_package(options: Options) -> str:
    """Return the package to hunt in. Raise InputError if there is none, or an option does not apply to a hunt."""
    if given := next((name for name in _OPTIONS_FOR_ONE_REPRO if getattr(options, name)), None):
        flag = "file" if given == "files" else given.replace("_", "-")
        raise InputError(f"--{flag} cannot be used with hunt, which generates its own scripts.", "Leave it out.")
    if not options.package:
        raise InputError("hunt needs --package.", "Name the package whose builds are to be compared.")
    return options.package
