"""Repairs, changes of a lock, and what is to blame."""

from typing import assert_never

from firstbad.inquiry import culprits
from firstbad.inquiry.culprits import Culprit
from firstbad.model import repairs
from firstbad.model.findings import Cause
from firstbad.model.lock import Changes
from firstbad.model.repairs import Repair


def of_repair(repair: Repair) -> str:
    match repair:
        case repairs.TookWheel(package):
            return f"took a wheel of {package}, whose sdist does not build"
        case repairs.WaitedForRequirement(day):
            return f"took dependencies as of {day}, since a requirement is that new"
        case repairs.TookReupload(package, version):
            return f"took {package} {version} from after the cut-off, as the project seems to have been uploaded again"
        case repairs.MovedDay(old, new):
            return f"took dependencies as of {new} instead of {old}"
        case repairs.ChangedPython(old_python, new_python):
            return f"used Python {new_python} instead of {old_python}"
        case repairs.PairedCompanions(changes):
            return f"paired its companions: {', '.join(changes)}"
        case repairs.AddedPackage(package, guessed):
            guess = " (guessed from the import's name)" if guessed else ""
            return f"added {package}{guess}, which is imported but not declared"
        case repairs.AddedOnRequest(package):
            return f"added {package}, which the error says to install"
        case repairs.AddedOptional(package):
            return f"added {package}, an optional package that the failing line uses"
        case repairs.AddedFramework(requirements):
            return f"added {', '.join(requirements)}, as the script does not run without a framework"
        case repairs.NewerForPython(requirement, python):
            return f"took {requirement}, as that day's release is older than Python {python}"
        case repairs.BroughtFile(path):
            return f"brought {path} from beside the script"
    assert_never(repair)


def of_changes(changes: Changes) -> list[str]:
    return [f"{name} {old or 'absent'} -> {new or 'absent'}" for name, (old, new) in changes.items()]


def cause_of(culprit: Culprit) -> Cause:
    return Cause(
        kind=culprit.kind,
        package=culprit.package,
        version=culprit.new,
        last_good=culprit.old,
        changes=of_changes(culprit.changes),
        explanation=_grounds(culprit),
    )


def name_of(cause: Cause) -> str:
    if not cause.package:
        return f"something among {len(cause.changes)} changes"
    name = "Python" if cause.package == "python" else cause.package
    return f"{name} {cause.version}" if cause.version else f"the absence of {name}"


def _grounds(culprit: Culprit) -> str:
    match culprit.grounds:
        case None:
            return ""
        case culprits.NothingElseDiffers():
            return "Nothing else differs between the two environments."
        case culprits.CrossChecked() as checked:
            return _cross_checked(checked)
        case culprits.TakesTheBuildToo(build):
            return f"It takes {build} as well."
        case culprits.TakesTogether(packages):
            return f"It takes {' and '.join(packages)} together."
        case culprits.GivenUp():
            return f"These {len(culprit.changes)} changes do it; the search for a smaller set was given up."
    assert_never(culprit.grounds)


def _cross_checked(checked: culprits.CrossChecked) -> str:
    facts = []
    if checked.build_suffices:
        facts.append("the newer build does the same in the older one's environment")
    if checked.world_suffices is False:
        facts.append("the newer environment alone changes nothing")
    sentence = f"Cross-checked: {', and '.join(facts)}."
    if checked.forced:
        sentence += f" Its own requirements also move {', '.join(checked.forced)}."
    return sentence
