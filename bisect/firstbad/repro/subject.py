"""Which of a repro's packages is the one under test."""

from packaging.requirements import Requirement

from firstbad.model.profile import Profile, Profiles
from firstbad.model.repro import Repro


def subject_of(repro: Repro, profiles: Profiles) -> str | None:
    """None where that is not clear: the first shortlist with a single name decides."""
    if repro.settings.package:
        return profiles.package_of(repro.settings.package)
    names = repro.own or [Requirement(each).name for each in repro.requirements]
    own = list(dict.fromkeys(map(profiles.package_of, names)))
    helpers = {Requirement(each).name for each in profiles.imports.values()}
    described = {
        profile.name: profile
        for profile in profiles.all()
        if not profile.is_only_for_reports and not (profile.name in helpers and _only_names_nightlies(profile))
    }
    shortlists = (
        own,
        [name for name in own if name in described and not described[name].is_framework],
        [name for name in own if name in described or name not in helpers],
        [name for name in own if not any(each.specifier for each in repro.required(name))],
    )
    return next((shortlist[0] for shortlist in shortlists if len(shortlist) == 1), None)


def _only_names_nightlies(profile: Profile) -> bool:
    """Such a profile, like that of Keras, is no sign that a script is about its package."""
    return profile.model_fields_set <= {"format", "name", "nightly"} and bool(profile.nightly.distributions)
