"""Reads the two builds of an edge, for the functions that changed."""

from pathlib import Path

from firstbad.envs import integrity
from firstbad.judging import suspects
from firstbad.model.digest import digest
from firstbad.model.findings import Suspect
from firstbad.workflows.bisection.bounds import Bound


def across(bound: Bound) -> list[Suspect]:
    line, machine = bound.line, bound.line.session.machine
    bad = [trial.outcome for trial in line.samples[bound.edge.bad] if line.verdict(trial) == "bad"]
    failure = next((outcome.signature for outcome in bad), None)
    executed = [
        next((trial.outcome.executed for trial in line.samples[index] if trial.outcome.executed), [])
        for index in bound.ends
    ]
    locks = [trial.lock for trial in bound.trials if trial.lock]
    key = digest([lock.id for lock in locks], line.repro.code, failure, executed)
    found = machine.cache.store.get("suspects", key, list[Suspect])
    if found is None:
        environments, installer = machine.environments, line.repro.options.installer
        with (
            environments.use(locks[0], installer, str(bound.builds[0])) as old,
            environments.use(locks[1], installer, str(bound.builds[1])) as new,
        ):
            names = machine.profiles.of(bound.builds[0].package).distributions
            changed = _changed_files(old.site_packages, new.site_packages, names)
        found = suspects.rank(changed, bound.is_break, failure, executed, line.repro.source)
        machine.cache.store.put("suspects", key, found)
    return found


def _changed_files(old: Path, new: Path, names: set[str]) -> dict[str, tuple[bytes, bytes]]:
    before, after = (_modules(folder, names) for folder in (old, new))
    return {
        file: (
            (old / file).read_bytes() if file in before else b"",
            (new / file).read_bytes() if file in after else b"",
        )
        for file in sorted({*before, *after})
        if before.get(file) != after.get(file)
    }


def _modules(site_packages: Path, names: set[str]) -> dict[str, str]:
    """Each Python file of the package's wheel, with its hash."""
    installed = integrity.distributions(site_packages)
    files = (each for name in names & set(installed) for each in installed[name].files.items())
    return {file: checksum for file, checksum in files if file.endswith(".py") and ".." not in file}
