"""The last step of a bisection: adds each edge's patch to the finding, with its commits and where else it works."""

from collections.abc import Sequence
from typing import Literal

from firstbad import activity
from firstbad.analysis.blame import describe_cause, passes_to_be_good
from firstbad.analysis.mixed_environments import dependency_changes
from firstbad.commands.bisect.edges import StageEdge
from firstbad.commands.bisect.finding import BisectFinding
from firstbad.commands.bisect.patch.candidates import order_candidates
from firstbad.commands.bisect.patch.commits import CommitFinder
from firstbad.commands.bisect.patch.files import read_differences, read_installed
from firstbad.commands.bisect.patch.proof import NotProved, Proved, Prover
from firstbad.commands.bisect.patch.trials import Trials, between_runs
from firstbad.commands.bisect.suspects import Ranking, find_suspects, traced_calls
from firstbad.engine.request import Request
from firstbad.model.errors import MachineError, Unbuildable
from firstbad.model.events import Event
from firstbad.model.records import Cause, MissingPatch, Patch
from firstbad.model.run import Run
from firstbad.patching.changes import Changes
from firstbad.patching.diffs import DoesNotApply, apply_elsewhere, unified_diff

_OTHER_BUILDS, _OTHER_BUILDS_IF_SLOW = 3, 1  # on which the patch is tried, unless --patch asks for all


class PatchStep:
    def __init__(self, request: Request, finding: BisectFinding, cross_checks: Sequence[Run]) -> None:
        self._request = request
        self._finding = finding
        self._cross_checks = cross_checks
        self._commit_finder = CommitFinder(request, finding.package)
        self._searches: list[_EdgeSearch] = []

    def add_edge(self, edge: StageEdge, cause: Cause | None) -> None:
        """Record an edge's suspects, which stay unless something is proved, or that its cause is not the package."""
        if cause and cause.kind not in ("package", "interaction"):
            why = f"The cause is {describe_cause(cause)}, and not a change in {self._finding.package}."
            self._finding.missing_patches.append(MissingPatch(edge=_name(edge), reason="dependency", explanation=why))
            return
        ranking = find_suspects(self._request, edge, self._cross_checks)
        self._finding.suspects += ranking.suspects
        if ("first_bad" if edge.is_break else "first_fixed") in self._finding.doubtful:
            why = "The edge is doubtful, as the script was ported differently on its two sides."
            self._finding.missing_patches.append(MissingPatch(edge=_name(edge), reason="not-found", explanation=why))
        else:
            self._searches.append(_EdgeSearch(self._request, self._finding, edge, ranking, self._cross_checks))

    def find_patches(self, bad_runs: Sequence[Run], try_all: bool) -> None:
        """Search every edge, the fix first. Then try the patch that is handed over on the builds of `bad_runs`."""
        request, finding, searches = self._request, self._finding, self._searches[::-1]
        if not searches:
            return
        activity.report_progress(Event("news", "Looking for the change that did it."))
        sides = [run for each in searches for run in (each.trials.good, each.trials.bad)]
        at_once = request.workers.parallel_limit_for_repeats(sides)
        try:
            request.workers.map_parallel(_EdgeSearch.find, searches, at_once, counted=False)
            proved = [each for each in searches if each.patch]
            for search in proved:
                search.name_commits(self._commit_finder)
            for search in proved[:1]:
                search.try_elsewhere(bad_runs, try_all)
        except (MachineError, Unbuildable) as error:
            request.note(f"The patch was not tried on every other release. {error}")
        finally:  # a search that was stopped still reports what it has proved
            request.runner.log.put_last(dict.fromkeys(run for each in self._searches for run in each.trials.runs))
            for search in self._searches:
                search.record(finding)


class _EdgeSearch:
    def __init__(
        self, request: Request, finding: BisectFinding, edge: StageEdge, ranking: Ranking, cross_checks: Sequence[Run]
    ) -> None:
        self.trials = Trials(request.runner, edge, passes_to_be_good(finding.failure_rate))
        self.patch: Patch | None = None
        self._request, self._edge, self._ranking, self._cross_checks = request, edge, ranking, cross_checks
        self._missing: MissingPatch | None = None
        self._proved: Proved | None = None
        self._texts: dict[str, tuple[str | None, str | None]] = {}  # each file without the patch and with it
        self._renamed: dict[str, str] = {}  # where the good build has each of those files

    def find(self) -> None:
        """Find the patch, or why there is none. Trouble here must not cost the answer, which is known already."""
        name = _name(self._edge)
        try:
            with between_runs:
                self._find()
        except NotProved as why:
            reason: Literal["compiled", "not-found"] = "compiled" if why.is_compiled else "not-found"
            self._missing = MissingPatch(edge=name, reason=reason, explanation=str(why))
        except (MachineError, Unbuildable) as error:
            self._missing = MissingPatch(edge=name, reason="not-found", explanation=f"The search ended early. {error}")

    def _find(self) -> None:
        trials, bad = self.trials, self.trials.bad
        differences = read_differences(self._request, bad, trials.good)
        changes = Changes(differences.sources)
        traces = traced_calls(self._edge, self._cross_checks, differences.moved)
        candidates = order_candidates(changes, self._ranking, traces, bad.outcome.signature, bad.spec.script.code)
        self._proved = proved = Prover(trials, changes, candidates, differences, self._upgraded()).prove()
        self._texts = {file: (changes.sources[file][0], text) for file, text in changes.apply(proved.changes).items()}
        self._renamed = {file: differences.moved.as_in_good(changes.good_file(file)) for file in self._texts}
        # An import is there only because some function needs it.
        named = [each for each in proved.changes if each.kind != "import"] or proved.changes
        self.patch = Patch(
            edge=_name(self._edge),
            applies_to=bad.build.label,
            taken_from=trials.good.build.label,
            diff="".join(unified_diff(file, *texts) for file, texts in self._texts.items()),
            functions=list(dict.fromkeys(f"{each.file}:{each.name}" for each in named)),
            is_smallest=proved.is_smallest,
            runs=len(trials.runs),
        )

    def _upgraded(self) -> list[str]:
        """Return the other packages that differ from the bad run's even in the good run that is most like it."""
        trials, profiles = self.trials, self._request.profiles
        crossed = [run for run in self._cross_checks if run.build == trials.good.build and trials.is_good(run)]
        locks = (run.resolved_lock for run in (trials.good, *crossed))
        changes = (
            dependency_changes(trials.bad.resolved_lock, lock, trials.bad.build.package, profiles) for lock in locks
        )
        return min((list(each) for each in changes), key=len)

    def name_commits(self, finder: CommitFinder) -> None:
        if self.patch and self._proved:
            self.patch.commits = finder.find(self._edge, self._proved.changes, self._renamed)

    def try_elsewhere(self, bad_runs: Sequence[Run], try_all: bool) -> None:
        """Apply the patch to other bad builds, those farthest from its edge first, and run them."""
        assert self.patch
        patch, trials = self.patch, self.trials
        others = [run for run in bad_runs if run.build != trials.bad.build]
        most = _OTHER_BUILDS_IF_SLOW if self._edge.stage.has_slow_runs else _OTHER_BUILDS
        farthest_first = others[::-1] if self._edge.is_break else others
        chosen = farthest_first if try_all else farthest_first[:: max(1, len(others) // most)][:most]
        for run in (each for each in others if each in chosen):
            installed = read_installed(self._request, run, self._texts)
            try:
                files = {file: apply_elsewhere(*texts, installed[file]) for file, texts in self._texts.items()}
            except DoesNotApply:
                patch.does_not_apply_to.append(run.build.label)
                continue
            with between_runs:
                patched = trials.run_on(run, files)
            (patch.also_works_on if trials.is_good(patched) else patch.does_not_work_on).append(run.build.label)

    def record(self, finding: BisectFinding) -> None:
        name = _name(self._edge)
        if self.patch and self._proved:
            self.patch.proof = self._request.runner.log.positions()[self._proved.run]
            finding.patches.append(self.patch)
            if self._proved.prints_something_else:
                sides = f"{self.patch.applies_to} nor {self.patch.taken_from}"
                self._request.note(
                    f"With the patch for the {name}, the script prints something that neither {sides} does."
                )
        if self._missing:
            finding.missing_patches.append(self._missing)
        if self.patch or (self._missing and self._missing.reason == "compiled"):
            finding.suspects = [each for each in finding.suspects if each.edge != name]


def _name(edge: StageEdge) -> Literal["break", "fix"]:
    return "break" if edge.is_break else "fix"
