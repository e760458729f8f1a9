"""Puts the executor together: this machine's, or a cluster's."""

from firstbad.envs.environments import Environments
from firstbad.host.assembly import Host
from firstbad.running.job import Executor
from firstbad.running.local import LocalExecutor


def executor_for(host: Host, environments: Environments, wheels_only: bool) -> Executor:
    local = LocalExecutor(environments, host.sandbox, host.cache, host.indexes, host.activity, host.options.jobs or 1)
    if not host.options.cluster:
        return local
    from firstbad.running.cluster import ClusterExecutor  # it brings Ray

    return ClusterExecutor(host.options, wheels_only, host.indexes, host.cache, host.wheels, host.activity, local)
