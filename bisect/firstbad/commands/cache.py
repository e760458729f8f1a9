"""`firstbad cache`: show how much disk space the cache uses, or free some."""

from pathlib import Path

from firstbad.cache.files import disk_size
from firstbad.cache.folder import Cache
from firstbad.engine.request import machine_errors
from firstbad.envs.budget import DiskBudget
from firstbad.model.options import HostOptions
from firstbad.model.record import Record


class CacheUsage(Record):
    folder: Path
    limit: int
    bytes: int
    freed: int = 0
    environments: int
    outcomes: int
    parts: dict[str, int]


def info(options: HostOptions) -> CacheUsage:
    """Return the cache's size, in total and by part."""
    with machine_errors():
        return _measure_usage(Cache(options.cache_dir), options.cache_limit)


def prune(options: HostOptions) -> CacheUsage:
    """Shrink the cache to --cache-limit, or else delete all that can be rebuilt. Outcomes and locks are kept."""
    with machine_errors():
        cache = Cache(options.cache_dir)
        before = disk_size(cache.root)
        DiskBudget(cache, options.cache_limit).prune(options.cache_limit or 0)
        usage = _measure_usage(cache, options.cache_limit)
        return usage.model_copy(update={"freed": max(before - usage.bytes, 0)})


def _measure_usage(cache: Cache, limit: int | None) -> CacheUsage:
    budget = DiskBudget(cache, limit)
    parts = {
        "environments and downloads": disk_size(cache.site, cache.bytecode, cache.wheels),
        "interpreters": disk_size(cache.pythons),
        "repositories": disk_size(cache.repositories),
        "watched arrays": disk_size(cache.values),
        "outcomes and locks": disk_size(cache.store.root),
    }
    return CacheUsage(
        folder=cache.root,
        limit=budget.limit,
        bytes=sum(parts.values()),
        environments=len(budget.manifests()),
        outcomes=sum(1 for _ in cache.store.list_files("outcomes")),
        parts=parts,
    )
