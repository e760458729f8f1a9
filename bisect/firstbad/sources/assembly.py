"""Puts the sources of one package's builds together."""

from functools import partial

from firstbad.host.assembly import Host
from firstbad.model.build import Build
from firstbad.model.events import Note
from firstbad.model.options import Origins
from firstbad.model.profile import Profiles
from firstbad.sources.bases import Bases
from firstbad.sources.bucket import Bucket
from firstbad.sources.checkouts import Checkouts
from firstbad.sources.finder import Finder
from firstbad.sources.git import Repository
from firstbad.sources.nightlies import Nightlies
from firstbad.sources.releases import Releases
from firstbad.sources.wheel_files import WheelFiles
from firstbad.sources.wheel_maker import WheelMaker


def finder_for(package: str, host: Host, profiles: Profiles, origins: Origins, note: Note) -> Finder:
    profile = profiles.of(package)
    releases = Releases(host.catalogue, host.wheels, profiles)
    bucket = Bucket(profile, origins.nightly_url, host.http, host.wheels, host.cache.store, host.options.fresh)

    def checkouts_over(base: Build | None) -> Checkouts:
        bases = Bases(profile, base, releases, host.wheels, bucket, note)
        maker = WheelMaker(host.cache, host.wheels, host.tools, profiles)
        return Checkouts(profile, bases, maker, host.activity.tell, note)

    return Finder(
        package,
        origins,
        releases,
        Nightlies(profile, origins.nightly_url, host.catalogue, releases, bucket, note),
        WheelFiles(host.catalogue, host.wheels, profiles, note),
        checkouts_over,
        partial(Repository.open, cache=host.cache, offline=host.options.offline),
        note,
    )
