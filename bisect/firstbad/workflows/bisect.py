"""`firstbad bisect`: where a bug came, where it went, and what is to blame."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

from firstbad.judging.likeness import Groups
from firstbad.model.errors import InputError
from firstbad.model.events import Event, Listener
from firstbad.model.findings import BisectFinding, Cause, OtherFailure
from firstbad.model.options import Options
from firstbad.repro.loading import Repro
from firstbad.search import edges
from firstbad.search.edges import Window
from firstbad.workflows import importing
from firstbad.workflows.bisection import flaky, identify, refine, scope, suspects, watched, wording
from firstbad.workflows.bisection.bounds import Bound
from firstbad.workflows.bisection.identify import NoAnswer
from firstbad.workflows.blame import Blame, referee_for
from firstbad.workflows.session import Session, open_session

if TYPE_CHECKING:
    from firstbad.workflows.bisection.metric import Meter


def bisect(repro: str | Path, options: Options | None = None, *, listener: Listener | None = None) -> BisectFinding:
    """Find the first bad build of the package that `repro` uses, and the first fixed one.

    `repro` is a script, or a bug report that holds one.
    """
    with open_session(options, listener) as session:
        loaded = importing.load_script_or_report(session, str(repro))
        bisection = Bisection(session, _prepared(loaded))
        finding = bisection.conclude()
        finding.stages = [line.stage(session.positions()) for line in (bisection.line, *bisection.line.finer)]
        return session.finish(finding, [str(repro)], bisection.line.bug)


def _prepared(repro: Repro) -> Repro:
    options = repro.options
    if options.metric and options.flaky:
        raise InputError("--metric and --flaky do not go together.", "--metric repeats its runs already.")
    if options.metric and options.metric not in ("time", "memory"):
        return repro.but(watch=[*options.watch, options.metric])
    if options.metric == "time" and options.cluster:
        raise InputError("Times from different nodes cannot be compared.", "Leave out --cluster.")
    # A seed would freeze the very chance that a flaky search has to sample.
    return repro.seeded() if options.watch and not options.flaky else repro


class Bisection:
    def __init__(self, session: Session, repro: Repro) -> None:
        self.session = session
        self.options = repro.options
        self.finder = session.finder(session.package(repro))
        if self.options.commits:
            _ = self.finder.repository  # a wrong path should not wait for the releases to be searched
        self.line, self.marks = scope.first_line(session, repro, self.finder)
        self.finding = BisectFinding(package=self.finder.package, repro=repro.name)
        self.meter: Meter | None = None

    def conclude(self) -> BisectFinding:
        finding = self.finding
        try:
            window = self._search()
        except NoAnswer as nothing:
            finding.summary, finding.exit_status = nothing.summary.rstrip(".") + ".", 3
            finding.notes += filter(None, [nothing.remedy])
        else:
            self._explain(window)
        finding.other_failures = self._other_failures()
        return finding

    def _search(self) -> Window:
        line, options, finding = self.line, self.options, self.finding
        if options.metric:
            from firstbad.workflows.bisection.metric import Meter  # it brings NumPy

            self.meter = Meter(line, options.metric)
            window, finding.effect = self.meter.search()
            finding.bug, finding.confidence = f"a shift in {options.metric}", options.confidence
            return window
        if options.watch and not (options.expect or options.any_failure or options.flaky):
            window, finding.changes = watched.search(line, self.marks)
            finding.bug, finding.confidence = f"a change in {', '.join(options.watch)}", 1.0
            return window
        sighting = (flaky if options.flaky else identify).identify(line, self.marks)
        finding.bug = sighting.how
        shown = (trial for trial in line.samples[sighting.anchor] if line.verdict(trial) == "bad")
        finding.signature = next(shown).outcome.signature
        return self._noisy(sighting.anchor) if options.flaky else self._steady(sighting.anchor)

    def _steady(self, anchor: int) -> Window:
        window = self.line.follow(lambda history, verdicts: edges.window(history, verdicts, anchor))
        self.finding.confidence = 1.0
        if self.options.quick:
            return window
        bounds = [Bound(self.line, window.came), Bound(self.line, window.went)]
        self._announce(wording.edges_sentence(self.finder.package, bounds[0], bounds[1], []) + " Checking that.")
        if why := flaky.disagreement(bounds):
            self.session.note(f"The bug is flaky: {why}. The search went on as with --flaky.")
            self._announce(f"{why}, so the search goes on as with --flaky.")
            return self._noisy(anchor)
        return window

    def _noisy(self, anchor: int) -> Window:
        came, went = flaky.both_edges(self.line, anchor)
        finding, main = self.finding, came if came.edge.good is not None or went.edge.good is None else went
        finding.confidence = round(came.probability * went.probability, 4)
        finding.failure_rate = main.failure_rate
        finding.credible_span = [self.line.builds[index].label for index in main.span]
        if finding.confidence < self.options.confidence:
            self.session.note("The budget ran out first, so the answer is the credible span. Raise --budget to go on.")
        return Window(came.edge, went.edge)

    def _explain(self, window: Window) -> None:
        finding, line = self.finding, self.line
        coarse = Bound(line, window.came), Bound(line, window.went)
        finding.backports = [line.builds[index].label for index in window.backports]
        sentence = wording.edges_sentence(finding.package, *coarse, finding.backports)
        came, went = map(self._refine, coarse)
        for key, label in _keys(came, went).items():
            setattr(finding, key, label)
        if (came, went) != coarse:
            finding.releases = _keys(*coarse)
            sentence = wording.edges_sentence(finding.package, came, went, finding.backports)
        finding.untested = came.untested + went.untested
        commits = {build.label: build.commit for each in (came, went) for build in each.line.builds if build.commit}
        finding.commits = {key: commits[label] for key, label in _keys(came, went).items() if label in commits}
        self._note_surroundings(window)
        closed = [bound for bound in (came, went) if bound.is_closed and not self.options.quick]
        causes = {bound.is_break: self._cause(bound) for bound in closed}
        finding.cause, finding.fix_cause = causes.get(came.is_closed), causes.get(False)
        for bound in closed:
            if not (cause := causes[bound.is_break]) or cause.kind in ("package", "interaction"):
                finding.suspects += suspects.across(bound)
        finding.summary = wording.headline(finding, sentence, cause_is_of_fix=not came.is_closed)

    def _refine(self, bound: Bound) -> Bound:
        if not bound.is_closed or self.meter:
            return bound
        noisy = self.finding.failure_rate is not None
        finer = refine.to_commits(bound, self.finder, noisy) if self.options.commits else None
        return finer or (refine.to_nightlies(bound, self.finder, noisy) if self.options.nightlies else None) or bound

    def _cause(self, bound: Bound) -> Cause | None:
        old, new = bound.trials
        if self.meter:
            return Blame(self.session, self.meter.referee(old, new)).cross_check(old, new)
        assert self.line.bug
        rate = self.finding.failure_rate
        referee = referee_for(self.session, new.repro, self.line.bug, "bad" if bound.is_break else "good", rate)
        return Blame(self.session, referee).cross_check(old, new)

    def _note_surroundings(self, window: Window) -> None:
        """What the runs show beyond the edges."""
        line, came, went = self.line, window.came, window.went
        if self.meter or self.finding.failure_rate is not None or self.finding.changes:
            return
        bad = sorted(index for index, verdict in line.verdicts().items() if verdict == "bad")
        if outside := [line.builds[index].label for index in bad if not came.bad <= index <= went.bad]:
            self.session.note(f"The same bug also shows in {', '.join(outside)}; pass one as --bad for its edges.")
        made = [line.builds[index].made for index in (came.good, came.bad) if index is not None]
        if came.good is not None and all(
            each.made and made[1] and each.made > made[1] for each in line.builds[: came.good + 1]
        ):
            self.session.note(
                f"{line.label(came.good)} and all before it in range were uploaded after {line.label(came.bad)}, "
                "so they may pass only by a backported fix. Widen --range to see."
            )

    def _other_failures(self) -> list[OtherFailure]:
        groups, builds = Groups(), defaultdict(list)
        for line in (self.line, *self.line.finer):
            for index in sorted(line.samples):
                signature = line[index].outcome.signature
                if signature and line.verdict(line[index]) == "unknown":
                    builds[groups.add(signature)].append(line.builds[index].label)
        return [OtherFailure(signature=groups.signatures[group], builds=labels) for group, labels in builds.items()]

    def _announce(self, text: str) -> None:
        self.session.machine.listener(Event("news", text))


def _keys(came: Bound, went: Bound) -> dict[str, str | None]:
    began_before_range = not came.is_closed and came.edge.bad == 0
    return {
        "last_good": came.line.label(came.edge.good),
        "first_bad": None if began_before_range else came.line.label(came.edge.bad),
        "last_bad": went.line.label(went.edge.bad),
        "first_fixed": went.line.label(went.edge.good),
    }
