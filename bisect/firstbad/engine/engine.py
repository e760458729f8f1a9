"""Builds and holds the services that are worth keeping between requests."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from firstbad import activity
from firstbad.builds.bases import Bases
from firstbad.builds.bucket import Bucket
from firstbad.builds.checkouts import Checkouts, WheelMaker
from firstbad.builds.finder import Finder
from firstbad.builds.git import Repository
from firstbad.builds.nightlies import Nightlies
from firstbad.builds.releases import Releases
from firstbad.builds.wheel_files import WheelFiles
from firstbad.cache.folder import Cache
from firstbad.cache.store import Arrays
from firstbad.envs.budget import DiskBudget
from firstbad.envs.environments import Environments
from firstbad.envs.install import Installers
from firstbad.envs.install_failures import InstallFailures
from firstbad.envs.partial.install import PartialInstaller
from firstbad.envs.partial.split_wheel import SplitWheels
from firstbad.envs.resolver import Resolver
from firstbad.envs.resolver_input import ResolverInputs
from firstbad.envs.url_requirements import UrlRequirements
from firstbad.execution.job import Executor
from firstbad.execution.local import LocalExecutor
from firstbad.index.catalogue import Catalogue
from firstbad.index.http import Http
from firstbad.index.pages import Pages
from firstbad.index.wheels import Wheels
from firstbad.installers.interpreters import Interpreters
from firstbad.installers.tools import Tools
from firstbad.model.build import Build
from firstbad.model.errors import InputError
from firstbad.model.options import BuildOptions, Options
from firstbad.profiles import load_profiles
from firstbad.sandbox.gpus import check_in_sandbox, find_gpus
from firstbad.sandbox.sandbox import Sandbox

_MEMORY_SECONDS = 600.0  # after which an idle engine asks the index again, and retries what failed


class Engine:
    """Holds the connections, index pages, interpreters, locks, environments and fork servers that requests share.

    It reads only the options about this machine, and `profile`, `wheels_only` and `gpu`.
    """

    def __init__(self, options: Options) -> None:
        self.options = options
        if options.gpu and options.cluster:
            raise InputError("--gpu gives runs this machine's GPUs, so it cannot be used with --cluster.")
        self.gpus = find_gpus() if options.gpu else ()
        self.cache = cache = Cache(options.cache_dir)
        cache.sweep()
        self.profiles = profiles = load_profiles(options.profile, options.gpu)
        self.sandbox = Sandbox(options.sandbox, activity.warn)
        if self.gpus:
            with cache.scratch() as scratch:
                check_in_sandbox(self.sandbox, scratch)
        self.arrays = Arrays(cache.values)
        self.budget = DiskBudget(cache, options.cache_limit)
        self.interpreters = Interpreters(cache, options.offline)

        self.http = Http(options.offline)
        self.pages = Pages(self.http, cache.store)
        self.catalogue = Catalogue(self.pages, cache.store)
        self.wheels = Wheels(cache, self.http)
        self._releases = Releases(self.catalogue, self.wheels, profiles)
        self._wheel_files = WheelFiles(self.catalogue, self.wheels, profiles, activity.note)

        self.tools = Tools(cache, self.pages, self.http, self.catalogue, self.wheels, self.sandbox, options.offline)
        references = UrlRequirements(cache, self.wheels, options.offline)
        refusals = InstallFailures(cache.store, options.offline, self.sandbox)
        inputs = ResolverInputs(profiles, self.catalogue, self.wheels, self._releases, self._wheel_files)
        self.resolver = Resolver(
            inputs, profiles, self.interpreters, self.tools, references, cache, refusals, options.wheels_only
        )
        installers = Installers(self.tools, cache, self.wheels, references, options.wheels_only)
        split_wheels = SplitWheels(cache, self.pages, self.http, installers.auditor)
        in_parts = PartialInstaller(installers, split_wheels, self.tools, self.budget)
        self.environments = Environments(
            cache, self.interpreters, installers, in_parts, self.budget, refusals, self.sandbox
        )
        self.executor: Executor = LocalExecutor(self.environments, self.sandbox, cache, options.jobs or 1)

        self._lock = threading.Lock()
        self._open_requests = 0
        self._remembers_since = time.monotonic()

    def close(self) -> None:
        self.executor.close()
        self.http.close()

    def new_finder(self, package: str, origins: BuildOptions) -> Finder:
        """Return a new finder of one package's builds, for the current request."""
        profile, note = self.profiles.get(package), activity.note
        bucket = Bucket(
            profile, origins.nightly_url, self.http, self.wheels, self.cache.store, activity.current().fresh
        )

        def checkouts_over(base: Build | None) -> Checkouts:
            bases = Bases(profile, base, self._releases, self.wheels, bucket, note)
            maker = WheelMaker(self.cache, self.wheels, self.tools, self.profiles)
            return Checkouts(profile, bases, maker, activity.report_progress, note)

        nightlies = Nightlies(profile, origins.nightly_url, self.catalogue, self._releases, bucket, note)
        open_repository = partial(Repository.open, cache=self.cache, offline=self.options.offline)
        return Finder(
            package, origins, self._releases, nightlies, self._wheel_files, checkouts_over, open_repository, note
        )

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Count a request as open during the block. Cached index pages are dropped only while no request is open."""
        with self._lock:
            if not self._open_requests and time.monotonic() - self._remembers_since > _MEMORY_SECONDS:
                self.forget()
            self._open_requests += 1
        try:
            with self.cache.using("commands"):
                yield
        finally:
            with self._lock:
                self._open_requests -= 1

    def forget(self) -> None:
        """Drop what was learnt from the network, so that new releases are seen and failed downloads are retried."""
        for service in (self.pages, self.catalogue, self.interpreters, self.resolver):
            service.forget()
        self._remembers_since = time.monotonic()
