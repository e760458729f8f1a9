"""`firstbad reduce`: the smallest script that still shows the bug."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import libcst

from firstbad import activity
from firstbad.analysis.no_answer import (
    MATCH_THE_REPORTER,
)
from firstbad.analysis.prepare_script import adopt, load_readings, package_under_test
from firstbad.analysis.reproduce import Start, describe_not_reproduced, start_on_bad
from firstbad.analysis.scope import scope_around, scope_of
from firstbad.builds.finder import Finder
from firstbad.cache.files import write_atomically
from firstbad.commands.reduce import sentences
from firstbad.commands.reduce.candidates import Bench
from firstbad.commands.reduce.draft import Draft, size_of
from firstbad.commands.reduce.edits import count_settings
from firstbad.commands.reduce.finding import Need, ReduceFinding
from firstbad.commands.reduce.original import Opposites, Study, Subject, likely_good, opposites
from firstbad.commands.reduce.search import Reduction
from firstbad.commands.reduce.sentences import good_is_not_good, never_again, notes_on, of_result
from firstbad.commands.reduce.settings_block import block_for, requirements_of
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
    finder = request.finder(package_under_test(request, readings[0]))
    work = _Work(request, finder, readings[0].name, output, may_warm)
    with request.deadline.guarding(work.finding, work.so_far):
        work.answer([_prepared(request, each, finder) for each in readings])
    work.list_evidence()
    return request.finish(work.finding, [source, *(["-o", str(output)] if output else [])], work.verdict)


class _Search(NamedTuple):
    repro: Repro
    subject: Subject
    bench: Bench
    reduction: Reduction


class _Work:
    """Fills in the finding step by step, so that there is something to tell at any time."""

    def __init__(self, request: Request, finder: Finder, name: str, output: str | Path | None, may_warm: bool) -> None:
        self.finding = ReduceFinding(package=finder.package, repro=name, output=None, exit_status=NO_ANSWER)
        self._request = request
        self._finder = finder
        self._output = Path(output) if output else None
        self._may_warm = may_warm
        self._unlogged = request.runner.unlogged()
        self._criterion = BugCriterion()
        self._search: _Search | None = None

    def answer(self, readings: list[Repro]) -> None:
        request, finding, good = self._request, self.finding, readings[0].settings.good
        start = start_on_bad(request, readings, self._finder, [self._finder.find(good)] if good else [])
        repro, finding.bad = adopt(request, start.repro), start.bad.build.label
        sides = opposites(
            start.criterion, start.bad, start.others, repro.settings, request.comparers(repro), request.runner.log
        )
        if not sides:
            finding.summary = describe_not_reproduced(start.bad.first)
            finding.notes += [MATCH_THE_REPORTER] if start.bad.first.outcome.tells else []
            return
        if not sides.good and good is None:
            sides = sides._replace(good=self._look_for_good(start, sides))
        self._criterion, finding.signature = sides.criterion, sides.bad.outcome.signature
        finding.good = sides.good.build.label if sides.good else None
        if sides.good and sides.criterion.verdict(sides.good) != "good":
            finding.summary = good_is_not_good(sides.good)
        elif subject := self._subject(start, sides):
            self._shrink(repro.but(flaky=True) if subject.tries > 1 else repro, subject)
        else:
            finding.summary = never_again(sides.bad)

    def so_far(self) -> str:
        if not self._search:
            return ""
        self._deliver()
        return of_result(self.finding, self._search.reduction.proof.on_bad)

    def verdict(self, run: Run) -> Verdict:
        return (self._search and self._search.bench.verdict(run)) or self._criterion.verdict(run)

    def list_evidence(self) -> None:
        """Of all the runs, the cold ones that the answer rests on."""
        run_log, aside = self._request.runner.log, self._unlogged.log.runs
        self.finding.tried = sum(run.outcome.status != "unbuildable" for run in {*run_log.runs, *aside})
        self.finding.warm = sum(bool(run.spec.warm) for run in aside)
        if not self._search:
            return
        reduction = self._search.reduction
        proof = [run for run in (reduction.proof.on_bad, reduction.proof.on_good) if run]
        for run in proof:
            run_log.enter(run, "test")
        run_log.put_first(proof)
        for run in reduction.needs.values():
            run_log.enter(run, "reduce")
        positions = run_log.positions()
        self.finding.needs = [Need(setting=redact(each), run=positions[run]) for each, run in reduction.needs.items()]

    def _look_for_good(self, start: Start, sides: Opposites) -> Run | None:
        """Unless each further build would cost much."""
        request, bad = self._request, sides.bad
        is_heavy = any(each.memory_gb for each in request.profiles.active(bad.ran_in.pins))
        if request.options.quick or is_heavy or start.repro.settings.flaky or bad.outcome.status == "timeout":
            return None
        planner, releases = (
            request.planner(start.repro),
            scope_around(start.repro, self._finder, None, bad.build).builds,
        )
        for build in likely_good(releases, bad.build):
            spec = replace(start.repro.spec(planner.cells([build], bad.cell.python)[0]), port_rounds=0)
            if sides.criterion.verdict(run := self._unlogged.run(spec, sides.criterion)) == "good":
                request.runner.log.enter(run, "test")
                request.note(f"{build} passes, and was taken as the good build; --good names another, or '' none.")
                return run
        return None

    def _subject(self, start: Start, sides: Opposites) -> Subject | None:
        draft = _draft_of(sides.bad.spec.script.text, start.repro.name)
        study = Study(
            draft, sides.criterion, sides.bad, sides.good, self._unlogged, self._request.comparers(start.repro)
        )
        return study.subject(start.repro.settings.flaky)

    def _shrink(self, repro: Repro, subject: Subject) -> None:
        request, finding = self._request, self.finding
        bench = Bench(subject, self._unlogged, self._may_warm)
        reduction = Reduction(subject, bench, request.options.quick, request.deadline.time_left, activity.tell)
        self._search = _Search(repro, subject, bench, reduction)
        reduction.shrink()
        self._deliver()
        finding.summary = sentences.headline(finding, reduction)
        finding.complete = not reduction.ran_out_of_time
        finding.notes += notes_on(subject, reduction)

    def _deliver(self) -> None:
        assert self._search
        (repro, subject, _, reduction), finding = self._search, self.finding
        candidate, bad = reduction.proof.candidate, subject.bad.first
        requirements = requirements_of(repro, bad, candidate.without)
        block = block_for(repro, requirements, bad, subject.good.first if subject.good else None)
        code = candidate.draft.text.rstrip() + "\n"  # whole, since an address in it may be what the bug is about
        finding.script, finding.exit_status = f"{redact(block)}\n{code}", 0
        finding.requirements = list(map(redact, requirements))
        finding.before, finding.after = size_of(subject.draft.text), size_of(candidate.draft.text)
        finding.idle_settings = max(count_settings(subject.draft) - count_settings(candidate.draft), 0)
        if self._output:
            write_atomically(self._output, f"{block}\n{code}".encode())
            finding.output = str(self._output)


def _check_input(repro: Repro, output: Path | None) -> None:
    script = repro.script
    if repro.settings.metric:
        raise InputError("A shift in a metric cannot be reduced.", "Make the script assert a bound instead.")
    if script.test is not None:
        raise InputError(f"{repro.name} is a file of tests.", "Put the failing test's code into a plain script.")
    if len(script.text) > _LONGEST_SCRIPT:
        raise InputError(
            f"{repro.name} has over {_LONGEST_SCRIPT:,} characters.", "Move its data into a file beside it."
        )
    if output and (output.is_dir() or not next(each for each in output.resolve().parents if each.exists()).is_dir()):
        raise InputError(f"Cannot write to {output}.", "Give -o a file's name.")


def _prepared(request: Request, repro: Repro, finder: Finder) -> Repro:
    settings = repro.settings
    if not (settings.bad or settings.reported or settings.is_from_report):
        scope = scope_of(repro, finder, request.note)
        repro = repro.but(bad=scope.builds[-1 if scope.reported is None else scope.reported].spelling)
        request.note(f"The bug is looked for on {finder.package} {repro.settings.bad}; --bad names another build.")
    return repro.seeded_if_watched()


def _draft_of(text: str, name: str) -> Draft:
    try:
        return Draft.of(without_block(text))
    except (libcst.ParserSyntaxError, RecursionError):
        raise InputError(f"{name} is nested too deeply, or its syntax is too new.", "Simplify that part.") from None
