"""Keeps a script that nobody has vetted from installing anything but releases on the index."""

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from firstbad.model.errors import InputError
from firstbad.model.repro import Repro


def require_index_releases(repro: Repro, may_add_any: bool) -> None:
    """Raise if an untrusted script asks for anything but releases on the index, such as a URL or a nightly.

    With `may_add_any`, the requirements of --with are the user's own, and may be anything.
    """
    own = repro.script.header.settings
    # For a report, `reported` only says where to start.
    builds = [own.good, own.bad, None if repro.settings.is_from_report else own.reported]
    elsewhere = [each for each in builds if each and not is_a_release(each)]
    asked = repro.script.header.requirements if may_add_any else repro.requirements
    elsewhere += [Requirement(each).name for each in asked if Requirement(each).url]
    if elsewhere or own.nightlies:
        what = elsewhere[0] if elsewhere else "nightlies"
        raise InputError(
            f"The script asks for {what}, which is not on the index.", "Only the index's packages are run."
        )


def is_a_release(spelling: str) -> bool:
    try:
        return bool(Version(spelling))
    except InvalidVersion:
        return spelling in ("latest", "previous")
