"""Before a release is blamed for failing at import or start-up, a script that is known to be good runs there."""

from dataclasses import replace

from firstbad.judging.likeness import same_bug
from firstbad.lab.first_trials import FirstTrials
from firstbad.lab.jobs import control_experiment
from firstbad.model.experiment import Experiment, Trial
from firstbad.model.profile import Profile, Profiles
from firstbad.model.python import parse_leniently
from firstbad.model.setup_faults import SetupFault
from firstbad.repro.imports import modules_imported


class Controls:
    def __init__(self, first_trials: FirstTrials, profiles: Profiles) -> None:
        self._first_trials = first_trials
        self._profiles = profiles
        self._excused: dict[Trial, Trial] = {}

    def check(self, trial: Trial) -> Trial | None:
        """The control's trial, where one is called for. `as_known` then tells what it showed."""
        experiment = self._control_for(trial)
        if not experiment:
            return None
        control = self._first_trials.of(experiment)
        if control.outcome.signature and same_bug(control.failure, trial.failure) and trial not in self._excused:
            fault = SetupFault(kind="environment", is_certain=True)
            self._excused[trial] = replace(trial, outcome=trial.outcome.model_copy(update={"setup_fault": fault}))
        return control

    def as_known(self, trial: Trial) -> Trial:
        """With its failure put down to the environment, if a control has failed there in the same way."""
        return self._excused.get(trial, trial)

    def _control_for(self, trial: Trial) -> Experiment | None:
        # A nightly or a commit may well fail to import. A release that does so everywhere would have been withdrawn.
        if not trial.outcome.signature or not trial.cell.builds or not trial.build.release or trial.build.is_nightly:
            return None
        profile, fault = self._profiles.of(trial.build.package), trial.outcome.setup_fault
        # A missing package says for itself what is wrong, and an absent framework can be the true cause.
        if not _fails_early(trial, profile) or (fault and (fault.is_certain or fault.kind == "package")):
            return None
        imported = modules_imported(parse_leniently(trial.experiment.script.text))
        used = [name for name in profile.controls if any(f"{each}.".startswith(f"{name}.") for each in imported)]
        if not used:
            return None
        module = max(used, key=len)
        return control_experiment(module, profile.controls[module], trial.experiment)


def _fails_early(trial: Trial, profile: Profile) -> bool:
    installed = (frame for frame in trial.failure.frames if not frame.file.startswith("<"))
    return any(frame.function in ("<module>", *profile.start_up) for frame in installed)
