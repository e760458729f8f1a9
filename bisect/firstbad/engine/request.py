"""One command's use of the engine: its options, time limit, trust and runs."""

import errno
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from firstbad import activity
from firstbad.builds.finder import Finder
from firstbad.cost import CostMeter
from firstbad.engine.deadline import MACHINE_FAILURE_NOTE, NO_ANSWER, Deadline, Interrupted, status_for_no_answer
from firstbad.engine.engine import Engine
from firstbad.engine.evidence import add_evidence
from firstbad.engine.repeat_command import command_line, run_command
from firstbad.envs.environment import Environment, EnvironmentSpec
from firstbad.envs.planning import Planner
from firstbad.index.addresses import Indexes, configured_indexes, current_indexes, using_indexes
from firstbad.index.archives import Archives
from firstbad.judging.outputs import Comparer
from firstbad.judging.values import Tolerance
from firstbad.model.errors import FirstbadError, InputError, MachineError
from firstbad.model.events import Event, Listener
from firstbad.model.indexes import DeclaredSources
from firstbad.model.lock import Lock
from firstbad.model.options import BuildOptions, Options, RunLimits, Settings
from firstbad.model.records import SuppliedScript, Verdict
from firstbad.model.redaction import mask_tokens, redact
from firstbad.model.repro import Repro
from firstbad.model.run import Run, RunSpec
from firstbad.output.finding import Finding
from firstbad.porting.needs_port import calls_for_a_port
from firstbad.porting.porter import Porter
from firstbad.repro.loading import Loader
from firstbad.runner.jobs import choose_parts
from firstbad.runner.repairs import Repairs
from firstbad.runner.runner import Runner
from firstbad.runner.stored import StoredOutcomes
from firstbad.runner.workers import Workers

F = TypeVar("F", bound=Finding)


class Served(NamedTuple):
    """What a server gives each request that it makes for a client. Nobody has vetted that client's scripts."""

    engine: Engine
    cancel: threading.Event
    may_warm: bool  # whether runs may be forked from a warm process


_served: ContextVar[Served | None] = ContextVar("served", default=None)


@contextmanager
def serving(served: Served) -> Iterator[None]:
    token = _served.set(served)
    try:
        yield
    finally:
        _served.reset(token)


class Request:
    def __init__(self, engine: Engine, options: Options, closers: ExitStack) -> None:
        self.engine = engine
        self.options = options
        self.served = _served.get()
        self.profiles = profiles = engine.profiles
        self.deadline = Deadline(options.time_limit, activity.current().cancel)
        # The text of each report that nobody has vetted, by its source. Such a report may not choose what to install.
        self.untrusted_reports: dict[str, str] = {}
        self.supplied: SuppliedScript | None = None  # set once such a script has been accepted
        self.loader = Loader(options.subset(Settings), options.subset(RunLimits), profiles, self.take_packages_from)
        self.archives = closers.enter_context(closing(Archives(engine.http, engine.wheels, engine.cache.store)))
        self.runner = Runner(
            engine.resolver,
            engine.executor,
            StoredOutcomes(engine.cache.store, engine.arrays, engine.sandbox, options.fresh),
            profiles,
            Repairs(profiles, engine.catalogue),
            partial(Porter, profiles, engine.catalogue, self.archives),
            engine.gpus,
        )
        self.workers = closers.enter_context(closing(Workers(self.runner, engine.executor, engine.options, profiles)))
        self._finders: dict[str, Finder] = {}

    def note(self, text: str) -> None:
        """Add something that the finding must tell its reader."""
        self.runner.log.note(text)

    def finder(self, package: str) -> Finder:
        """Return the finder of a package's builds, which is made once for each request."""
        if package not in self._finders:
            self._finders[package] = self.engine.new_finder(package, self.options.subset(BuildOptions))
        return self._finders[package]

    def planner(self, repro: Repro) -> Planner:
        return Planner(repro, self.profiles, self.engine.catalogue, self.engine.interpreters, self.note)

    def use_environment(self, spec: RunSpec, lock: Lock) -> AbstractContextManager[Environment]:
        """Open the environment that a run would get, in order to read its Python files."""
        parts = choose_parts(spec, lock, self.profiles)
        return self.engine.environments.use(EnvironmentSpec(lock, spec.settings.installer, spec.cell.label, parts))

    def comparers(self, repro: Repro) -> Callable[[], Comparer]:
        """Return a function that makes a new comparer of this repro's outputs, which knows of no noise yet."""
        tolerance = Tolerance(repro.settings.rtol, repro.settings.atol)
        return partial(Comparer, tolerance, self.engine.arrays.slices, repro.script.code)

    def take_packages_from(self, sources: DeclaredSources) -> None:
        """Use the indexes that a script or a project names, for the rest of this request only."""
        if self.untrusted_reports or self.served:
            raise InputError("A bug report's script may not name its own sources of packages.", "Remove them.")
        package = self.options.package
        current_indexes().add_sources(sources.without_fixed_source(package and canonicalize_name(package)))
        self.engine.pages.learn_credentials()
        named = filter(None, [*sources.extra, sources.default, *sources.pins.values()])
        hosts = (urlsplit(index.url).hostname or "this machine" for index in named if index.kind != "none")
        if places := ", ".join(dict.fromkeys(hosts)):  # the reader must know who served the packages
            self.note(f"{Path(sources.origin).name} names its own sources of packages: {places}.")

    def finish(self, finding: F, arguments: Sequence[str], verdict: Callable[[Run], Verdict]) -> F:
        """Add the runs, the notes and the command line to a finding. `arguments` are the command's other words."""
        add_evidence(finding, self.runner.log, verdict, self._command_for)
        finding.notes += [redact(f"{MACHINE_FAILURE_NOTE} {reason}") for reason in self._machine_failures()]
        if finding.exit_status == NO_ANSWER:
            finding.exit_status = status_for_no_answer(finding)
        finding.cost, finding.gpus = activity.current().cost.so_far(), list(self.engine.gpus)
        finding.supplied = self.supplied
        finding.repeat = command_line([finding.command, *arguments], self.options.explicit_values())
        text = finding.model_dump_json()
        if (masked := mask_tokens(text, current_indexes().urls)) != text:
            finding = finding.model_validate_json(masked)
        if self.deadline.was_interrupted:
            raise Interrupted(finding)
        return finding

    def _machine_failures(self) -> list[str]:
        """Return the reasons why builds never ran, where an installer stalled or a Python could not be fetched."""
        not_fetched, runs = set(map(str, self.engine.interpreters.fetch_errors())), self.runner.log.runs
        ran = {run.cell.label for run in runs if run.outcome.ran}
        reasons = (
            run.outcome.reason
            for run in runs
            if run.install_problem and run.cell.label not in ran
            if run.install_problem.is_stalled or run.outcome.reason in not_fetched
        )
        return list(dict.fromkeys(reasons))

    def _command_for(self, run: Run) -> str:
        """Return the command line that repeats one run."""
        # These options affect which script is made from a bug report, and where a test is read from.
        names = ["filed", "rewrite", "script", *(["tests_from", "repository"] if self.options.tests_from else [])]
        for_script = {name: value for name, value in self.options.explicit_values().items() if name in names}
        return run_command(run, self.options.subset(BuildOptions), for_script, calls_for_a_port(run, self.profiles))


@contextmanager
def open_engine(options: Options) -> Iterator[Engine]:
    with machine_errors(), closing(Engine(options)) as engine:
        if options.cluster:
            from firstbad.engine.cluster import ClusterExecutor  # importing Ray is slow

            engine.executor = ClusterExecutor(options, engine.cache, engine.wheels, engine.executor)
        yield engine


@contextmanager
def open_request(options: Options | None, listener: Listener | None, engine: Engine | None = None) -> Iterator[Request]:
    """Start a request on `engine`, or on a new engine that ends with the request."""
    options = options or Options()
    indexes = configured_indexes(options.index_url)
    with ExitStack() as closers:
        tell = closers.enter_context(_masking_tokens(indexes, listener))
        closers.enter_context(machine_errors())
        closers.enter_context(using_indexes(indexes))
        cost = CostMeter(parent=activity.current().cost)
        work = activity.Activity(tell, network=options.network, fresh=options.fresh, cost=cost)
        if served := _served.get():
            engine, work.cancel = served.engine, served.cancel
        closers.enter_context(activity.working_for(work))
        engine = engine or closers.enter_context(open_engine(options))
        engine.pages.learn_credentials()
        with engine.serving(), ExitStack() as own_closers:
            request = Request(engine, options, own_closers)
            work.note = request.note
            yield request
        may_be_over = options.cache_limit is not None or not all(run.cached for run in request.runner.log.runs)
        if may_be_over and not request.deadline.is_out_of_time:  # shrinking the cache can take minutes
            engine.budget.enforce(alone=True)


@contextmanager
def machine_errors() -> Iterator[None]:
    """Turn an error of the operating system into one that names its remedy."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            hint = "Free some space or run `firstbad cache prune`, then run the same command to resume."
            raise MachineError("The disk is full.", hint) from None
        raise MachineError(f"Operating system error: {redact(str(error))}.", "Fix it, then run again.") from None


@contextmanager
def _masking_tokens(indexes: Indexes, listener: Listener | None) -> Iterator[Listener]:
    """Keep a token in an index's path out of progress events and errors."""

    def tell(event: Event) -> None:
        if listener:
            listener(replace(event, text=mask_tokens(event.text, indexes.urls)))

    try:
        yield tell
    except FirstbadError as error:
        error.message, error.hint = (mask_tokens(text, indexes.urls) for text in (error.message, error.hint))
        raise
