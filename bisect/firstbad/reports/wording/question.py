"""Which bug was taken, as the words that follow "Chosen as"."""

from firstbad.inquiry.question import Contrast, Question, Rule
from firstbad.model.options import Settings
from firstbad.reports.wording.described import of_bug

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


def of_question(question: Question, settings: Settings) -> str:
    if question.rule == "stated" and settings.expect:
        return f"whatever matches --expect {settings.expect!r}"
    if question.rule == "described":
        return of_bug(question.bug, settings)
    build = question.shown_by.build.label if question.shown_by else ""
    chosen = _CHOSEN[question.rule].format(build=build, watched=", ".join(settings.watch), metric=settings.metric)
    return f"{chosen} ({of_contrast(question.contrast)})" if question.contrast else chosen


def of_contrast(contrast: Contrast) -> str:
    return f"{contrast.difference.right!r} in place of {contrast.difference.left!r}"
