"""`firstbad cache`: what is kept, and making room."""

from pathlib import Path

from firstbad.envs.budget import Budget
from firstbad.host.files import disk_size
from firstbad.machine import Machine
from firstbad.model.options import Options
from firstbad.model.record import Record
from firstbad.workflows.session import machine_errors


class Usage(Record):
    folder: Path
    limit: int
    bytes: int
    freed: int = 0
    environments: int
    outcomes: int
    parts: dict[str, int]


def info(options: Options) -> Usage:
    with machine_errors():
        return _usage(Machine(options))


def prune(options: Options) -> Usage:
    """Down to --cache-limit if it is given; else all that can be made again. Outcomes and locks stay."""
    with machine_errors():
        machine = Machine(options)
        before = disk_size(machine.cache.root)
        Budget(machine).prune(options.cache_limit or 0)
        usage = _usage(machine)
        return usage.model_copy(update={"freed": max(before - usage.bytes, 0)})


def _usage(machine: Machine) -> Usage:
    cache, budget = machine.cache, Budget(machine)
    parts = {
        "environments and downloads": disk_size(cache.site, cache.bytecode, cache.wheels),
        "interpreters": disk_size(cache.pythons),
        "repositories": disk_size(cache.repositories),
        "watched arrays": disk_size(cache.values),
        "outcomes and locks": disk_size(cache.store.root),
    }
    return Usage(
        folder=cache.root,
        limit=budget.limit,
        bytes=sum(parts.values()),
        environments=len(budget.manifests()),
        outcomes=sum(1 for _ in cache.store.every("outcomes")),
        parts=parts,
    )
