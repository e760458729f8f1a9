"""Puts the layers together for one command. Nothing below `commands` sees the whole."""

import errno
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from firstbad.commands.concealing import concealed, concealing
from firstbad.commands.repeat import command_line, run_command
from firstbad.commands.runs import add_evidence
from firstbad.commands.stopping import NO_ANSWER, UNTESTED_FOR_TROUBLE, Interrupted, Stopper, status_for_no_answer
from firstbad.envs.assembly import environments_for, resolver_for
from firstbad.envs.budget import Budget
from firstbad.envs.planning import Planner
from firstbad.host.addresses import configured_indexes
from firstbad.host.archives import Archives
from firstbad.host.arrays import Arrays
from firstbad.host.assembly import Host, open_host
from firstbad.host.checkup import Checkup
from firstbad.host.contents import Contents
from firstbad.host.peeking import Peeker
from firstbad.inquiry.bisection.suspects import Suspects
from firstbad.inquiry.blame import Blame
from firstbad.inquiry.blends import Blends
from firstbad.inquiry.choosing import Chooser, Comparers
from firstbad.inquiry.grid import Grid
from firstbad.inquiry.ledger import Ledger
from firstbad.inquiry.line import Lines
from firstbad.inquiry.referees import Referee
from firstbad.inquiry.tester import Tester
from firstbad.judging.outputs import Comparer
from firstbad.judging.values import Tolerance
from firstbad.lab.controls import Controls
from firstbad.lab.first_trials import FirstTrials
from firstbad.lab.lab import Lab
from firstbad.lab.repairer import Attempts, Repairer
from firstbad.lab.repairs import Repairs
from firstbad.lab.samples import Samples
from firstbad.lab.workers import Workers
from firstbad.model.errors import InputError, MachineError
from firstbad.model.events import Listener
from firstbad.model.experiment import Experiment, Trial
from firstbad.model.findings import Finding, Verdict
from firstbad.model.indexes import Sources
from firstbad.model.options import Allowance, Effort, HostOptions, Interpretation, Options, Origins, Settings, Steering
from firstbad.model.redaction import redact
from firstbad.model.repro import Repro
from firstbad.porting.porter import Porter
from firstbad.profiles import load_profiles
from firstbad.repro.loading import Loader
from firstbad.running.assembly import executor_for
from firstbad.sources.assembly import finder_for
from firstbad.sources.finder import Finder

_OF_REPORTS: tuple[str, ...] = ("filed", "rewrite")  # options that bear on what script a report gives

F = TypeVar("F", bound=Finding)


class Context:
    def __init__(self, options: Options, host: Host, closers: ExitStack) -> None:
        self.effort = options.part(Effort)
        self.steering = options.part(Steering)
        self.ledger = Ledger()
        # Reports that nobody has vetted, with their text as it was loaded. They may not choose what to install.
        self.strangers: dict[str, str] = {}
        self.note = self.ledger.note
        self.tell = host.activity.tell
        self.offline = host.options.offline
        self.catalogue = host.catalogue
        self.interpreters = host.interpreters
        self.contents = Contents(host.wheels, host.cache.store)
        self.interpretation = options.part(Interpretation)
        self.stopper = Stopper(self.effort.time_limit, host.activity.cancel)
        self.stoppable = self.stopper.guarding
        self._host = host
        self._origins = origins = options.part(Origins)
        self._given = options.given()
        self._for_reports: dict[str, object] = {
            name: value for name, value in self._given.items() if name in _OF_REPORTS
        }
        self._finders: dict[str, Finder] = {}
        self._arrays = Arrays(host.cache.values)
        self.profiles = profiles = load_profiles(origins.profile)
        self.loader = Loader(options.part(Settings), options.part(Allowance), profiles, self.take_packages_from)
        self.resolver = resolver_for(host, profiles, origins.wheels_only, self.note)
        self.environments = environments_for(host, origins.wheels_only)
        executor = closers.enter_context(closing(executor_for(host, self.environments, origins.wheels_only)))
        samples = Samples(host.cache.store, self._arrays, host.sandbox, host.options.fresh)
        self.lab = Lab(self.resolver, executor, samples, profiles, self.tell)
        self.workers = closers.enter_context(
            closing(Workers(self.lab, executor, host.options, profiles, host.activity))
        )
        self._repairs = Repairs(profiles, host.catalogue)
        first_trials = FirstTrials(self.lab)
        self.archives = closers.enter_context(closing(Archives(host.http, host.wheels, host.cache.store)))
        self._porter = Porter(profiles, host.catalogue, self.archives)
        controls = Controls(first_trials, profiles)
        self.repairer = Repairer(first_trials, self._porter, self._repairs, controls, self.resolver)
        self.tester = Tester(self.lab, first_trials, self.repairer, self.ledger)

    def finder(self, package: str) -> Finder:
        found = finder_for(package, self._host, self.profiles, self._origins, self.note)
        return self._finders.setdefault(package, found)

    def take_packages_from(self, sources: Sources) -> None:
        if self.strangers:
            raise InputError("The script names its own sources of packages.", "Use only those on the index.")
        package = self.loader.given.package
        self._host.indexes.adopt(sources.testing(package and canonicalize_name(package)))
        self._host.tools.pages.learn_credentials()
        named = filter(None, [*sources.extra, sources.default, *sources.pins.values()])
        hosts = (urlsplit(index.url).hostname or "this machine" for index in named if index.kind != "none")
        if places := ", ".join(dict.fromkeys(hosts)):  # whoever serves the packages decides what was tested
            self.note(f"{Path(sources.origin).name} names its own sources of packages: {places}.")

    def planner(self, repro: Repro) -> Planner:
        return Planner(repro, self.profiles, self.catalogue, self.interpreters, self.note)

    def grid(self, axes: Mapping[str, Sequence[str]], pre: bool) -> Grid:
        return Grid(axes, pre, self.profiles, self.finder, self.planner)

    def lines(self, repro: Repro) -> Lines:
        peeker = Peeker(self._host.http, self._host.cache.store) if self.effort.hints else None
        return Lines(repro, self.planner(repro), self.tester, self.workers, peeker, self.tell)

    def comparers(self, repro: Repro) -> Comparers:
        tolerance = Tolerance(repro.settings.rtol, repro.settings.atol)
        return partial(Comparer, tolerance, self._arrays.slices, repro.script.code)

    def chooser(self, repro: Repro) -> Chooser:
        return Chooser(repro.settings, self._repairs, self.comparers(repro), self.note)

    def blame(self, repro: Repro, referee: Referee) -> Blame:
        return Blame(referee, Blends(repro.requirements, self.profiles), self.catalogue, self.profiles, self.note)

    def attempt(self, experiment: Experiment) -> Attempts:
        """As the tester would, but nothing keeps its trials, so there may be any number of them."""
        first_trials, porter = FirstTrials(self.lab), Porter(self.profiles, self.catalogue, self.archives)
        controls = Controls(first_trials, self.profiles)
        return Repairer(first_trials, porter, self._repairs, controls, self.resolver).run(experiment, None)

    def checkup(self) -> Checkup:
        host = self._host
        return Checkup(host.sandbox, host.indexes, host.http, host.interpreters, host.cache)

    def suspects(self) -> Suspects:
        return Suspects(self.environments, self._host.cache.store, self.profiles)

    def finish(self, finding: F, arguments: Sequence[str], verdict: Callable[[Trial], Verdict]) -> F:
        """Add the ledger's evidence. `arguments` are those of the command that are no options."""
        add_evidence(finding, self.ledger, verdict, self._run_command)
        finding.notes += [redact(f"{UNTESTED_FOR_TROUBLE} {reason}") for reason in self._troubles()]
        if finding.exit_status == NO_ANSWER:
            finding.exit_status = status_for_no_answer(finding)
        finding.repeat = command_line([finding.command, *arguments], self._given)
        finding = concealed(finding, self._host.indexes)
        if self.stopper.was_interrupted:
            raise Interrupted(finding)
        return finding

    def _troubles(self) -> list[str]:
        """Return why builds never ran, where an installer stalled or a Python could not be fetched."""
        not_fetched = set(map(str, self.interpreters.fetch_errors()))
        ran = {trial.cell.label for trial in self.ledger.trials if trial.outcome.ran}
        reasons = (
            trial.outcome.reason
            for trial in self.ledger.trials
            if trial.obstacle and trial.cell.label not in ran
            if trial.obstacle.is_stalled or trial.outcome.reason in not_fetched
        )
        return list(dict.fromkeys(reasons))

    def _run_command(self, trial: Trial) -> str:
        return run_command(trial, self._origins, self._for_reports, self._porter.is_called_for(trial))


@contextmanager
def open_context(options: Options | None, listener: Listener | None) -> Iterator[Context]:
    options = options or Options()
    indexes = configured_indexes(options.index_url)
    with (
        concealing(indexes, listener) as discreet,
        machine_errors(),
        open_host(options.part(HostOptions), indexes, discreet, options.network) as host,
    ):
        with host.cache.using("commands"), ExitStack() as closers:
            context = Context(options, host, closers)
            yield context
        may_be_over = options.cache_limit is not None or not all(trial.cached for trial in context.ledger.trials)
        if may_be_over and not context.stopper.is_out_of_time:  # shrinking the cache can take minutes
            Budget(host.cache, options.cache_limit).enforce(alone=True)


@contextmanager
def machine_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            hint = "Free some space or run `firstbad cache prune`, then give the same command to resume."
            raise MachineError("The disk is full.", hint) from None
        raise MachineError(f"The system refused: {redact(str(error))}.", "Mend that, then resume.") from None
