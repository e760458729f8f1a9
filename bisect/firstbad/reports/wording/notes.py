"""The notes of a finding."""

import shlex
from typing import assert_never

from firstbad.inquiry import remarks
from firstbad.inquiry.port_check import PortCheck
from firstbad.inquiry.remarks import Remark
from firstbad.model.build import Build
from firstbad.model.findings import Verdict
from firstbad.model.outcome import Outcome
from firstbad.reports.wording.ports import of_check, of_rewrites

NOT_ISOLATED = "Runs were not isolated: they could reach the network and your files. See docs/isolation.md."
RESUME = "Finished runs are stored; give the same command to resume."
MATCH_THE_REPORTER = (
    "Match the reporter's environment with --python, --with or --as-of; or pass --flaky if the bug comes and goes."
)


def of_remark(remark: Remark) -> str:
    match remark:
        case remarks.RangeOfScript(requirement):
            return f"The range is the script's own {requirement}; --range widens it."
        case remarks.RuledOut(oldest):
            return (
                f"Releases up to {oldest[-1].label} have no wheel for Python 3.6 or later, and were left out; "
                "--range takes them in."
            )
        case remarks.SeenNearby(reported, seen):
            return f"The report points to {reported}, but the bug was first seen on {seen.label}."
        case remarks.LaterBuildsNotRun():
            return (
                "Not every later build was run, so a more recent, short-lived bug could have been missed. "
                "If this one is not yours, say which is with --expect or --bad."
            )
        case remarks.PassesOnceRepaired(trial):
            return (
                f"Until its environment was repaired, {trial.build} failed with {trial.outcome}. "
                "If that is the bug, pass --no-repair."
            )
        case remarks.PassesOncePorted(trial):
            return (
                f"What fails is a name that has changed: {trial.build} passes once the script is ported "
                f"({of_rewrites(trial.experiment.script.ported_by)})."
            )
        case PortCheck():
            return of_check(remark)
        case remarks.OnlyAsReported(trial):
            return (
                f"With the dependencies of its own day, {trial.build} does not show the bug. "
                "So the versions that the report lists were used, as with --as-reported."
            )
        case remarks.Drifted():
            return _drifted(remark)
        case remarks.BudgetRanOut():
            return "The budget ran out first, so the answer is the credible span. Raise --budget to go on."
        case remarks.ShowsElsewhere(builds):
            labels = ", ".join(build.label for build in builds)
            return f"The same bug also shows in {labels}; pass one as --bad for its edges."
        case remarks.MayBeBackports(good, bad):
            return (
                f"{good.label} and all before it in range were uploaded after {bad.label}, "
                "so they may pass only by a backported fix. Widen --range to see."
            )
        case remarks.PartialShift(share):
            return (
                f"This edge explains only {share:.0%} of the change between the ends; the rest is gradual "
                "or lies at other edges. Narrow --range to find them."
            )
        case remarks.SetAside(noise):
            return f"Set aside, since it differs between two runs of one build: {', '.join(noise)}."
        case remarks.NoNightlyBetween(old, new):
            return f"No nightly between {old.label} and {new.label} is to be had."
        case remarks.NoTag(build):
            return f"The repository has no tag for {build.label}, so commits were not searched. Try `git fetch --tags`."
        case remarks.NoCommitsBetween(old, new):
            return f"The repository has no commits between {old} and {new}. Is it shallow, or out of date?"
        case remarks.CompiledCodeTurnsToo(build):
            return (
                f"The verdict turns at {build}, but so does the wheel that lends it compiled code. "
                "So the commits were searched again, leaving out those with no wheel of their own compiled code."
            )
        case remarks.EdgeNotShown(title, ends):
            return (
                f"{title} do not show the edge: {' and '.join(_state(*end) for end in ends)}. "
                "The change may be on a release branch, in compiled code, in packaging or in a dependency."
            )
        case remarks.CauseIsOpen(old, new):
            return f"{new} and {old} cannot be judged in each other's environment, so the cause is open."
        case remarks.ReleasesUnjudged(package, first, last):
            return f"The releases of {package} between {first} and {last} could not be judged."
        case remarks.FixTakesPasses(rate, passes):
            return f"The bug is flaky, showing in about {rate:.0%} of runs, so a fix takes {passes} passes in a row."
        case remarks.PinsConflict(cell):
            return f"The pins in {cell.label} conflict, and were installed as they are."
        case remarks.OnlyNeededInstalled(cell):
            return f"Not all of {cell.label} can be installed here, so only what the script needs was."
        case remarks.FailureBehind(constraints, outcome):
            return f"With {', '.join(constraints)}, the script fails on: {outcome}"
    assert_never(remark)


def _drifted(drifted: remarks.Drifted) -> str:
    build = drifted.build
    words = ["firstbad", "drift", drifted.script, "--good", str(drifted.good), "--bad", str(drifted.bad)]
    if build.number:
        words += ["--with", f"{build.distribution}=={build.number}"]
    return (
        f"{build} passes with the dependencies of {drifted.good}, and fails with those of {drifted.bad}. "
        f"To find the one to blame: {shlex.join(words)}"
    )


def _state(build: Build, verdict: Verdict, outcome: Outcome) -> str:
    if verdict == "unknown":
        return f"{build} cannot be judged ({str(outcome)[:200]})"
    return f"{build} is {verdict}"
