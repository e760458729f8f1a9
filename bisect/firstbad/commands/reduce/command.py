"""`firstbad reduce`: the smallest script that still shows the bug."""

from dataclasses import replace
from pathlib import Path

import libcst

from firstbad.analysis.no_answer import MATCH_THE_REPORTER
from firstbad.analysis.prepare_script import load_readings, package_under_test, use_reading
from firstbad.analysis.reproduce import Reproduction, describe_not_reproduced, reproduce_bug
from firstbad.analysis.scope import scope_around, scope_to_search
from firstbad.builds.finder import Finder
from firstbad.cache.files import write_atomically
from firstbad.commands.reduce import sentences
from firstbad.commands.reduce.candidates import CandidateRuns
from firstbad.commands.reduce.edits import count_settings
from firstbad.commands.reduce.finding import NeededSetting, ReduceFinding
from firstbad.commands.reduce.original import BadAndGood, Original, OriginalAnalysis, find_bad_and_good, likely_good
from firstbad.commands.reduce.script_tree import ScriptTree, script_size
from firstbad.commands.reduce.search import Reduction
from firstbad.commands.reduce.settings_block import pinned_requirements, settings_block
from firstbad.engine.deadline import NO_ANSWER
from firstbad.engine.request import Request, open_request
from firstbad.judging.criterion import BugCriterion
from firstbad.model.errors import InputError
from firstbad.model.events import Listener
from firstbad.model.options import Options
from firstbad.model.records import Verdict
from firstbad.model.redaction import redact
from firstbad.model.repro import Repro
from firstbad.model.run import Run
from firstbad.repro.loading import without_block
from firstbad.textfiles.overwrites import preventing_overwrites, reserve_output

_LONGEST_SCRIPT = 100_000  # characters


def reduce(
    repro: str | Path,
    output: str | Path | None = None,
    options: Options | None = None,
    *,
    listener: Listener | None = None,
) -> ReduceFinding:
    """Shrink `repro` while it shows the same bug on `options.bad`, and passes on `options.good` if there is one.

    The result is the finding's `script`, and is also written to `output`.
    """
    with preventing_overwrites(), open_request(options, listener) as request:
        if output:
            reserve_output(Path(output), "-o")
        readings = load_readings(request, str(repro))
        _check_input(readings[0], Path(output) if output else None)
        return shrink(request, readings, str(repro), output, may_warm=not (options and options.cluster))


def shrink(
    request: Request, readings: list[Repro], source: str, output: str | Path | None, may_warm: bool
) -> ReduceFinding:
    """Reduce a script within an open request. `readings` are the ways to read it, and `source` is what was typed."""
    finder = request.finder(package_under_test(request, readings[0]))
    work = _ReduceCommand(request, finder, readings[0].name, output, may_warm)
    with request.deadline.enforce(work.finding, work.report_partial_result):
        work.find_and_reduce([_with_default_bad_build(request, each, finder) for each in readings])
    work.list_evidence()
    return request.finish(work.finding, [source, *(["-o", str(output)] if output else [])], work.verdict)


class _ReduceCommand:
    """Fills in the finding step by step, so that an interrupted command can still report its best script."""

    def __init__(self, request: Request, finder: Finder, name: str, output: str | Path | None, may_warm: bool) -> None:
        self.finding = ReduceFinding(package=finder.package, repro=name, output=None, exit_status=NO_ANSWER)
        self._request = request
        self._finder = finder
        self._output = Path(output) if output else None
        self._may_warm = may_warm
        self._unlogged = request.runner.unlogged()
        self._criterion = BugCriterion()
        self._repro: Repro | None = None
        self._reduction: Reduction | None = None

    def find_and_reduce(self, readings: list[Repro]) -> None:
        """Find the bug on the bad build, look for a good build, and shrink the script; or say why that failed."""
        request, finding, good = self._request, self.finding, readings[0].settings.good
        start = reproduce_bug(request, readings, self._finder, [self._finder.find(good)] if good else [])
        repro, finding.bad = use_reading(request, start.repro), start.bad.build.label
        sides = find_bad_and_good(
            start.criterion, start.bad, start.others, repro.settings, request.comparers(repro), request.runner.log
        )
        if not sides:
            finding.summary = describe_not_reproduced(start.bad.first)
            finding.notes += [MATCH_THE_REPORTER] if start.bad.first.outcome.is_informative else []
            return
        if not sides.good and good is None:
            sides = sides._replace(good=self._look_for_good(start, sides))
        self._criterion, finding.signature = sides.criterion, sides.bad.outcome.signature
        finding.good = sides.good.build.label if sides.good else None
        if sides.good and sides.criterion.verdict(sides.good) != "good":
            finding.summary = sentences.describe_failing_good_build(sides.good)
        elif original := self._analyse_original(start, sides):
            self._shrink(repro.with_settings(flaky=True) if original.tries > 1 else repro, original)
        else:
            finding.summary = f"Not reproduced: the bug showed once on {sides.bad.build}, and in no later run."

    def report_partial_result(self) -> str:
        """Put the best script so far into the finding, and return a phrase that describes it."""
        if not self._reduction:
            return ""
        self._save_best_script()
        return sentences.describe_result(self.finding, self._reduction.verified.on_bad)

    def verdict(self, run: Run) -> Verdict:
        return (self._reduction and self._reduction.runs.verdict(run)) or self._criterion.verdict(run)

    def list_evidence(self) -> None:
        """Count all the runs, but list in the finding only the cold ones that the result rests on."""
        run_log, unlisted = self._request.runner.log, self._unlogged.log.runs
        self.finding.tried = sum(run.outcome.status != "unbuildable" for run in {*run_log.runs, *unlisted})
        self.finding.warm = sum(bool(run.spec.warm) for run in unlisted)
        if not self._reduction:
            return
        reduction = self._reduction
        verified = [run for run in (reduction.verified.on_bad, reduction.verified.on_good) if run]
        for run in verified:
            run_log.add(run, "test")
        run_log.put_first(verified)
        for run in reduction.needs.values():
            run_log.add(run, "reduce")
        positions = run_log.positions()
        self.finding.needs = [
            NeededSetting(setting=redact(each), run=positions[run]) for each, run in reduction.needs.items()
        ]

    def _look_for_good(self, start: Reproduction, sides: BadAndGood) -> Run | None:
        """Try a few releases for one that passes, and return its run. Skip this where further runs would be costly."""
        request, bad = self._request, sides.bad
        is_heavy = any(each.memory_gb for each in request.profiles.for_installed(bad.resolved_lock.pins))
        if request.options.quick or is_heavy or start.repro.settings.flaky or bad.outcome.status == "timeout":
            return None
        planner = request.planner(start.repro)
        releases = scope_around(start.repro, self._finder, None, bad.build).builds
        for build in likely_good(releases, bad.build):
            spec = replace(start.repro.spec(planner.cells([build], bad.cell.python)[0]), port_rounds=0)
            if sides.criterion.verdict(run := self._unlogged.run(spec, sides.criterion)) == "good":
                request.runner.log.add(run, "test")
                request.note(f"Using {build}, which passes, as the good build. --good sets another, or none with ''.")
                return run
        return None

    def _analyse_original(self, start: Reproduction, sides: BadAndGood) -> Original | None:
        tree = _parse_script(sides.bad.spec.script.text, start.repro.name)
        analysis = OriginalAnalysis(tree, sides, self._unlogged, self._request.comparers(start.repro))
        return analysis.run(start.repro.settings.flaky)

    def _shrink(self, repro: Repro, original: Original) -> None:
        request, finding = self._request, self.finding
        runs = CandidateRuns(original, self._unlogged, self._may_warm)
        reduction = Reduction(runs, request.options.quick, request.deadline.time_left)
        self._repro, self._reduction = repro, reduction
        reduction.shrink()
        self._save_best_script()
        finding.summary = sentences.headline(finding, reduction)
        finding.complete = not reduction.ran_out_of_time
        finding.notes += sentences.notes(reduction)

    def _save_best_script(self) -> None:
        """Put the best verified script, with its settings block, into the finding and the output file."""
        repro, reduction, finding = self._repro, self._reduction, self.finding
        assert repro
        assert reduction
        original = reduction.original
        candidate, bad = reduction.verified.candidate, original.bad.first
        requirements = pinned_requirements(repro, bad, candidate.without)
        block = settings_block(repro, requirements, bad, original.good.first if original.good else None)
        code = candidate.tree.text.rstrip() + "\n"  # not redacted, since the bug may depend on a URL in it
        finding.script, finding.exit_status = f"{redact(block)}\n{code}", 0
        finding.requirements = list(map(redact, requirements))
        finding.before, finding.after = script_size(original.tree.text), script_size(candidate.tree.text)
        finding.idle_settings = max(count_settings(original.tree) - count_settings(candidate.tree), 0)
        if self._output:
            write_atomically(self._output, f"{block}\n{code}".encode())
            finding.output = str(self._output)


def _check_input(repro: Repro, output: Path | None) -> None:
    script = repro.script
    if repro.settings.metric:
        raise InputError("reduce cannot be used with --metric.", "Make the script assert a bound instead.")
    if script.test is not None:
        raise InputError(f"{repro.name} is a test file.", "To reduce a test, put its code into a plain script.")
    if len(script.text) > _LONGEST_SCRIPT:
        raise InputError(
            f"{repro.name} has over {_LONGEST_SCRIPT:,} characters, too many to reduce.",
            "Move its data into a file beside it.",
        )
    if output and (output.is_dir() or not next(each for each in output.resolve().parents if each.exists()).is_dir()):
        raise InputError(f"Cannot write to {output}.", "Give -o a file's name.")


def _with_default_bad_build(request: Request, repro: Repro, finder: Finder) -> Repro:
    """Default --bad to the reported release or else the newest. With --watch, also fix the random seed."""
    settings = repro.settings
    if not (settings.bad or settings.reported or settings.is_from_report):
        scope = scope_to_search(repro, finder, request.note)
        repro = repro.with_settings(bad=scope.builds[-1 if scope.reported is None else scope.reported].cli_name)
        request.note(f"Looking for the bug on {finder.package} {repro.settings.bad}. --bad sets another build.")
    return repro.seeded_if_watched()


def _parse_script(text: str, name: str) -> ScriptTree:
    try:
        return ScriptTree.parse(without_block(text))
    except (libcst.ParserSyntaxError, RecursionError):
        raise InputError(
            f"{name} cannot be reduced: it is nested too deeply, or its syntax is too new.", "Simplify that part."
        ) from None
