"""Which bug was taken, as the words that follow "Chosen as"."""

from firstbad.judging.bugs import Bug
from firstbad.judging.criterion import BugCriterion, Contrast, Rule
from firstbad.judging.symptoms import Followed
from firstbad.model.options import Settings, Symptom

_CHOSEN: dict[Rule, str] = {
    "open": "",
    "stated": "any failure",
    "bad failure": "the failure on --bad {build}",
    "bad output": "what --bad {build} prints",
    "newest failure": "the failure of the newest build, {build}",
    "hidden failure": "the failure of the newest build, {build}, before its repair",
    "fixed failure": "the most recent failure that a later build fixed, seen on {build}",
    "failure before removal": "the failure on {build}, since the newest build only lacks a name that the script uses",
    "seen failure": "a failure seen on {build}",
    "changed output": "the change of output between the ends",
    "changed value": "a change in {watched}",
    "shifted metric": "a shift in {metric}",
    "departure": "a departure from the good environment",
}
_LONGEST = 100


def describe_criterion(criterion: BugCriterion, settings: Settings) -> str:
    if criterion.rule == "stated" and settings.expect:
        return f"whatever matches --expect {settings.expect!r}"
    if criterion.rule == "described":
        return _describe_reported_bug(criterion.bug, settings)
    build = criterion.shown_by.build.label if criterion.shown_by else ""
    chosen = _CHOSEN[criterion.rule].format(build=build, watched=", ".join(settings.watch), metric=settings.metric)
    return f"{chosen} ({describe_contrast(criterion.contrast)})" if criterion.contrast else chosen


def describe_contrast(contrast: Contrast) -> str:
    return f"{contrast.difference.right!r} in place of {contrast.difference.left!r}"


def quoted(value: str) -> str:
    line = " ".join(value.split())
    return f"`{line[:_LONGEST]}...`" if len(line) > _LONGEST else f"`{line}`"


def _describe_reported_bug(bug: Bug | None, settings: Settings) -> str:
    """The words that follow "Chosen as"."""
    if isinstance(bug, Followed):
        return "the output that the report describes, of " + ", ".join(
            quoted(each.printed.statement) for each in bug.traces
        )
    return f"what the report describes: {describe_symptom(settings)}"


def is_mute(settings: Settings) -> bool:
    """Whether the report gives nothing by which its bug could be known."""
    return not settings.expect and not any(map(_words_for, settings.symptoms))


def describe_symptom(settings: Settings) -> str:
    told = [words for words in map(_words_for, settings.symptoms) if words]
    return told[-1] if told else f"--expect {settings.expect!r}"


def _words_for(symptom: Symptom) -> str:
    if symptom.seen:
        return f"the {symptom.kind} {quoted(symptom.seen)}"
    if symptom.kind == "output":
        return f"an output other than {quoted(symptom.expected)}" if symptom.expected else ""
    return "an error" if symptom.kind == "error" else f"a {symptom.kind}"
