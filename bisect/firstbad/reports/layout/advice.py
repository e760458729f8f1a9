"""What the reader of a comment should do. It is made of a finding's facts, so a saved finding cannot supply its own."""

from firstbad.model.findings import BisectFinding, Cause, ConfirmFinding, Triaged
from firstbad.model.setup_faults import SetupFault

_FOR_SETUP = {
    "package": "Install {subject}.",
    "file": "Please make the script create its own data: it reads {subject}, which only you have.",
    "network": "Please put the data into the script: runs have no network.",
    "argument": "Please put the values of the command-line arguments into the script.",
    "variable": "Please set {subject} in the script.",
    "input": "Please put the typed input into the script.",
    "typo": "Please add the missing {subject}, or mend its spelling.",
    "name": "Check the spelling of {subject}, and whether your version has it.",
}
_ON_SETUP = "Please check the versions of the other packages, and list them."
_ON_NO_SCRIPT = (
    "Please add a short script that runs by itself, with the full error or the wrong output, and the version."
)
_ON_NOT_REPRODUCED = "Please compare the script and the versions below with yours, and add what differs."
_ON_NO_PASS = "Changing the version is not known to help: no release that was run passes."


def on_issue(issue: Triaged) -> str:
    package = issue.package or "the package"
    match issue.status:
        case "fixed":
            return _upgrade(package, issue.passes_on, issue.fix_cause)
        case "regression" if issue.was_announced:
            return f"Run the script on {package} {issue.passes_on}, and do as its deprecation warning says."
        case "regression":
            return _hold_back(package, issue.passes_on, issue.cause)
        case "still-broken":
            return "Upgrading will not help. This needs a fix."
        case "setup":
            return _for_setup(issue.setup_fault)
        case "needs-repro":
            return _ON_NO_SCRIPT
        case "not-reproduced":
            return _ON_NOT_REPRODUCED
    return ""


def on_finding(finding: BisectFinding | ConfirmFinding) -> str:
    if finding.exit_status > 1:
        faults = [run.setup_fault for run in finding.runs if run.purpose == "test" and run.outcome == "fail"]
        return _for_setup(faults[0]) if faults and all(faults) else ""
    if isinstance(finding, ConfirmFinding):
        return _upgrade(finding.package, finding.on, finding.cause) if finding.status == "fixed" else ""
    if finding.doubtful or finding.merely_changed or any(each.doubtful for each in finding.stretches):
        return ""
    if not finding.complete and not finding.stretches:  # the bug may be back in the newest release
        return ""
    latest = finding.stretches[-1] if finding.stretches else finding
    if latest.first_fixed:
        return _upgrade(finding.package, latest.first_fixed, finding.fix_cause)
    if latest.last_bad and not any(run.outcome == "pass" for run in finding.runs):
        return _ON_NO_PASS
    return _hold_back(finding.package, latest.last_good, finding.cause)


def _upgrade(package: str, release: str | None, cause: Cause | None) -> str:
    if cause and cause.kind in ("dependency", "python") and cause.package and cause.version:
        return f"Upgrade {cause.package} to {cause.version}."
    return f"Upgrade {package} to {release}." if release else ""


def _hold_back(package: str, release: str | None, cause: Cause | None) -> str:
    if cause and cause.kind in ("dependency", "python") and cause.package and cause.last_good:
        package, release = cause.package, cause.last_good
    return f"Until there is a fix, use {package} {release}." if release else ""


def _for_setup(fault: SetupFault | None) -> str:
    advice = _FOR_SETUP.get(fault.kind, _ON_SETUP) if fault else _ON_SETUP
    subject = fault.subject if fault and fault.subject != "<path>" else ""
    return advice.format(subject=subject or "something")
