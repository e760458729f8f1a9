"""Reads the two builds of an edge, for the functions that changed."""

from firstbad.envs.environments import Environments
from firstbad.host.store import Store
from firstbad.inquiry.bisection.bounds import Bound
from firstbad.inquiry.specimen import Specimen
from firstbad.judging.suspects import rank
from firstbad.model.digest import digest
from firstbad.model.experiment import Trial
from firstbad.model.findings import Suspect
from firstbad.model.profile import Profiles


class Suspects:
    def __init__(self, environments: Environments, store: Store, profiles: Profiles) -> None:
        self._environments = environments
        self._store = store
        self._profiles = profiles

    def across(self, bound: Bound) -> list[Suspect]:
        old, new = bound.trials()
        shown = bound.line.specimens[bound.edge.bad].showing(bound.line.question)
        failure = shown[0].outcome.signature if shown else None
        executed = [_executed(bound.older), _executed(bound.newer)]
        script = new.experiment.script
        key = digest([old.ran_in.id, new.ran_in.id], script.code, failure, executed)
        found = self._store.get("suspects", key, list[Suspect])
        if found is None:
            found = rank(self._changed_files(old, new), bound.is_break, failure, executed, script.text)
            self._store.put("suspects", key, found)
        return found

    def _changed_files(self, old: Trial, new: Trial) -> dict[str, tuple[bytes, bytes]]:
        installer, names = new.experiment.settings.installer, self._profiles.of(new.build.package).distributions
        with (
            self._environments.use(old.ran_in, installer, str(old.build)) as before,
            self._environments.use(new.ran_in, installer, str(new.build)) as after,
        ):
            return before.changed_in(after, names)


def _executed(specimen: Specimen) -> list[str]:
    return next((trial.outcome.executed for trial in specimen.trials if trial.outcome.executed), [])
