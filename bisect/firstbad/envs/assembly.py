"""Puts together what turns a cell into a lock, and a lock into an environment."""

from firstbad.envs.budget import Budget
from firstbad.envs.environments import Environments
from firstbad.envs.installers import Installers
from firstbad.envs.references import References
from firstbad.envs.refusals import Refusals
from firstbad.envs.request import Requests
from firstbad.envs.resolver import Resolver
from firstbad.host.assembly import Host
from firstbad.model.events import Note
from firstbad.model.profile import Profiles
from firstbad.sources.releases import Releases
from firstbad.sources.wheel_files import WheelFiles


def resolver_for(host: Host, profiles: Profiles, wheels_only: bool, note: Note) -> Resolver:
    releases = Releases(host.catalogue, host.wheels, profiles)
    wheel_files = WheelFiles(host.catalogue, host.wheels, profiles, note)
    return Resolver(
        Requests(profiles, host.catalogue, host.wheels, releases, wheel_files),
        profiles,
        host.interpreters,
        host.tools,
        _references(host),
        host.cache,
        _refusals(host),
        host.activity.tell,
        wheels_only=wheels_only,
        fresh=host.options.fresh,
    )


def environments_for(host: Host, wheels_only: bool) -> Environments:
    installers = Installers(host.tools, host.cache, host.wheels, _references(host), wheels_only)
    budget = Budget(host.cache, host.options.cache_limit)
    return Environments(host.cache, host.interpreters, installers, budget, _refusals(host), host.sandbox, host.activity)


def _refusals(host: Host) -> Refusals:
    return Refusals(host.cache.store, host.options.fresh, host.options.offline, host.tools.network, host.sandbox)


def _references(host: Host) -> References:
    return References(host.cache, host.wheels, host.options.offline)
