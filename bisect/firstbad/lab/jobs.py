"""Applies the profiles to an experiment."""

from firstbad.model.cell import Cell
from firstbad.model.experiment import Experiment
from firstbad.model.lock import Lock
from firstbad.model.profile import Profiles, failures_of
from firstbad.running.job import Job


def job_for(experiment: Experiment, lock: Lock, profiles: Profiles) -> Job:
    script, cell, active = experiment.script, experiment.cell, profiles.active(lock.pins)
    quiet = {name: value for each in active for name, value in each.env_for(script.code).items()}
    return Job(
        label=cell.label,
        lock=lock,
        script=script,
        settings=experiment.settings,
        failures=failures_of(profiles.all()),  # a fork or a vendored copy has the same wrappers
        env=quiet | dict(cell.env),
        home_files={name: text for each in active for name, text in each.home_files.items()},
        timed=experiment.timed,
        trace=_under_test(cell, lock, profiles) if experiment.traced else None,
        needs_private_network=any(each.needs_private_network for each in active),
        memory_gb=sum(each.memory_gb for each in active),
    )


def _under_test(cell: Cell, lock: Lock, profiles: Profiles) -> str | None:
    """The distribution that the cell's first build was installed as."""
    return next((name for name in lock.pins if profiles.package_of(name) == cell.builds[0].package), None)
