"""Puts this machine's executor together."""

from firstbad.envs.environments import Environments
from firstbad.host.assembly import Host
from firstbad.running.local import LocalExecutor


def local_executor(host: Host, environments: Environments) -> LocalExecutor:
    return LocalExecutor(environments, host.sandbox, host.cache, host.indexes, host.activity, host.options.jobs or 1)
