"""`firstbad reduce`: the smallest script that still shows the bug."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import libcst

from firstbad.commands.arguments import adopt, load_readings, package_under_test
from firstbad.commands.bad_start import Start, start_on_bad
from firstbad.commands.context import Context, open_context
from firstbad.commands.pinning import block_for, requirements_of
from firstbad.commands.stopping import NO_ANSWER
from firstbad.host.files import write_atomically
from firstbad.inquiry.question import Question
from firstbad.inquiry.reduction.bench import Bench
from firstbad.inquiry.reduction.reduction import Reduction
from firstbad.inquiry.reduction.sides import Opposites, likely_good, opposites
from firstbad.inquiry.reduction.study import Study, Subject
from firstbad.inquiry.scope import scope_around, scope_of
from firstbad.model.errors import InputError
from firstbad.model.events import Listener
from firstbad.model.experiment import Trial
from firstbad.model.findings import Need, ReduceFinding, Verdict
from firstbad.model.options import Options
from firstbad.model.redaction import redact
from firstbad.model.repro import Repro
from firstbad.reports.wording import reduction as wording
from firstbad.reports.wording.builds import not_reproduced
from firstbad.reports.wording.notes import MATCH_THE_REPORTER
from firstbad.repro.loading import without_block
from firstbad.shrinking.draft import Draft, size_of
from firstbad.shrinking.settings import count_settings
from firstbad.sources.finder import Finder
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
    with preventing_overwrites(), open_context(options, listener) as context:
        if output:
            reserve_output(Path(output), "-o")
        readings = load_readings(context, str(repro))
        _check_input(readings[0], Path(output) if output else None)
        return shrink(context, readings, str(repro), output, may_warm=not (options and options.cluster))


def shrink(
    context: Context, readings: list[Repro], source: str, output: str | Path | None, may_warm: bool
) -> ReduceFinding:
    finder = context.finder(package_under_test(context, readings[0]))
    work = _Work(context, finder, readings[0].name, output, may_warm)
    with context.stoppable(work.finding, work.so_far):
        work.answer([_prepared(context, each, finder) for each in readings])
    work.list_evidence()
    return context.finish(work.finding, [source, *(["-o", str(output)] if output else [])], work.verdict)


class _Search(NamedTuple):
    repro: Repro
    subject: Subject
    bench: Bench
    reduction: Reduction


class _Work:
    """Fills in the finding step by step, so that there is something to tell at any time."""

    def __init__(self, context: Context, finder: Finder, name: str, output: str | Path | None, may_warm: bool) -> None:
        self.finding = ReduceFinding(package=finder.package, repro=name, output=None, exit_status=NO_ANSWER)
        self._context = context
        self._finder = finder
        self._output = Path(output) if output else None
        self._may_warm = may_warm
        self._aside = context.tester.off_the_record()
        self._question = Question()
        self._search: _Search | None = None

    def answer(self, readings: list[Repro]) -> None:
        context, finding, good = self._context, self.finding, readings[0].settings.good
        start = start_on_bad(context, readings, self._finder, [self._finder.find(good)] if good else [])
        repro, finding.bad = adopt(context, start.repro), start.bad.build.label
        sides = opposites(
            start.question, start.bad, start.others, repro.settings, context.comparers(repro), context.ledger
        )
        if not sides:
            finding.summary = not_reproduced(start.bad.first)
            finding.notes += [MATCH_THE_REPORTER] if start.bad.first.outcome.tells else []
            return
        if not sides.good and good is None:
            sides = sides._replace(good=self._look_for_good(start, sides))
        self._question, finding.signature = sides.question, sides.bad.outcome.signature
        finding.good = sides.good.build.label if sides.good else None
        if sides.good and sides.question.verdict(sides.good) != "good":
            finding.summary = wording.good_is_not_good(sides.good)
        elif subject := self._subject(start, sides):
            self._shrink(repro.but(flaky=True) if subject.tries > 1 else repro, subject)
        else:
            finding.summary = wording.never_again(sides.bad)

    def so_far(self) -> str:
        if not self._search:
            return ""
        self._deliver()
        return wording.of_result(self.finding, self._search.reduction.proof.on_bad)

    def verdict(self, trial: Trial) -> Verdict:
        return (self._search and self._search.bench.verdict(trial)) or self._question.verdict(trial)

    def list_evidence(self) -> None:
        """Of all the runs, the cold ones that the answer rests on."""
        ledger, aside = self._context.ledger, self._aside.ledger.trials
        self.finding.tried = sum(trial.outcome.status != "unbuildable" for trial in {*ledger.trials, *aside})
        self.finding.warm = sum(bool(trial.experiment.warm) for trial in aside)
        if not self._search:
            return
        reduction = self._search.reduction
        proof = [trial for trial in (reduction.proof.on_bad, reduction.proof.on_good) if trial]
        for trial in proof:
            ledger.enter(trial, "test")
        ledger.put_first(proof)
        for trial in reduction.needs.values():
            ledger.enter(trial, "reduce")
        positions = ledger.positions()
        self.finding.needs = [Need(setting=redact(each), run=positions[run]) for each, run in reduction.needs.items()]

    def _look_for_good(self, start: Start, sides: Opposites) -> Trial | None:
        """Unless each further build would cost much."""
        context, bad = self._context, sides.bad
        is_heavy = any(each.memory_gb for each in context.profiles.active(bad.ran_in.pins))
        if context.effort.quick or is_heavy or start.repro.settings.flaky or bad.outcome.status == "timeout":
            return None
        planner, releases = (
            context.planner(start.repro),
            scope_around(start.repro, self._finder, None, bad.build).builds,
        )
        for build in likely_good(releases, bad.build):
            experiment = replace(start.repro.experiment(planner.cells([build], bad.cell.python)[0]), port_rounds=0)
            if sides.question.verdict(trial := self._aside.test(experiment, sides.question)) == "good":
                context.ledger.enter(trial, "test")
                context.note(f"{build} passes, and was taken as the good build; --good names another, or '' none.")
                return trial
        return None

    def _subject(self, start: Start, sides: Opposites) -> Subject | None:
        draft = _draft_of(sides.bad.experiment.script.text, start.repro.name)
        study = Study(draft, sides.question, sides.bad, sides.good, self._aside, self._context.comparers(start.repro))
        return study.subject(start.repro.settings.flaky)

    def _shrink(self, repro: Repro, subject: Subject) -> None:
        context, finding = self._context, self.finding
        bench = Bench(subject, self._aside, self._may_warm)
        reduction = Reduction(subject, bench, context.effort.quick, context.stopper.time_left, context.tell)
        self._search = _Search(repro, subject, bench, reduction)
        reduction.shrink()
        self._deliver()
        finding.summary = wording.headline(finding, reduction)
        finding.complete = not reduction.ran_out_of_time
        finding.notes += wording.notes_on(subject, reduction)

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


def _prepared(context: Context, repro: Repro, finder: Finder) -> Repro:
    settings = repro.settings
    if not (settings.bad or settings.reported or settings.is_from_report):
        scope = scope_of(repro, finder, context.note)
        repro = repro.but(bad=scope.builds[-1 if scope.reported is None else scope.reported].spelling)
        context.note(f"The bug is looked for on {finder.package} {repro.settings.bad}; --bad names another build.")
    return repro.seeded_if_watched()


def _draft_of(text: str, name: str) -> Draft:
    try:
        return Draft.of(without_block(text))
    except (libcst.ParserSyntaxError, RecursionError):
        raise InputError(f"{name} is nested too deeply, or its syntax is too new.", "Simplify that part.") from None
