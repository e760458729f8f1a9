"""Describes a bug and its symptoms in words."""

from firstbad.judging.agreement import DisagreementBug
from firstbad.judging.complaints import ReportedBug
from firstbad.judging.criterion import BugCriterion, OutputChange
from firstbad.judging.quoted_errors import shown_error
from firstbad.judging.symptoms import LoggedLineBug, MissingErrorBug, MissingWarningBug, WrongOutputBug
from firstbad.model.options import Settings, Symptom

_LONGEST, _LONGEST_PASSAGE = 100, 300


def describe_contrast(contrast: OutputChange) -> str:
    return f"{contrast.difference.right!r} in place of {contrast.difference.left!r}"


def quoted(value: str, longest: int = _LONGEST) -> str:
    """Put a value on one line in backticks, shortened if it is long."""
    line = " ".join(value.split())
    return f"`{line[:longest]}...`" if len(line) > longest else f"`{line}`"


def has_no_symptom(settings: Settings) -> bool:
    """Whether the report gives no error, output or other symptom by which to recognise its bug."""
    return not settings.expect and not _symptoms_in_words(settings)


def describe_symptom(settings: Settings) -> str:
    return next(iter(_symptoms_in_words(settings)), f"--expect {settings.expect!r}")


def describe_match(criterion: BugCriterion, settings: Settings) -> str:
    """Say what a run did that its report complains of, with the report's own words for it."""
    bug, shown = criterion.bug, criterion.shown_by
    if isinstance(bug, WrongOutputBug):
        statements = ", ".join(quoted(each.printed.statement) for each in bug.statements)
        if bug.is_a_guess:
            return f"all that the script prints, since the report does not say what is wrong: {statements}"
        what = f"the output that the report describes, of {statements}"
    elif isinstance(bug, DisagreementBug):
        what = "two outputs that differ, and should agree"
    elif isinstance(bug, MissingErrorBug | MissingWarningBug):
        what = f"the want of {'an error' if isinstance(bug, MissingErrorBug) else 'a warning'} that the report expects"
    elif isinstance(bug, LoggedLineBug):
        what = "a line of the log that the report complains of"
    elif shown and shown.outcome.status == "fail" and not criterion.quote:
        what = "the script's failure" if criterion.is_doubtful else "the failure of the script's own check"
    else:
        what = f"what the report describes: {describe_symptom(settings)}"
    is_new = criterion.quote and quoted(criterion.quote, _LONGEST_PASSAGE) not in what
    return f"{what}; the report has {quoted(criterion.quote, _LONGEST_PASSAGE)}" if is_new else what


def _symptoms_in_words(settings: Settings) -> list[str]:
    """Describe each symptom that a report has, the most telling first."""
    symptoms = ReportedBug.from_settings(settings).symptoms
    failures = [
        each for each in symptoms if each.kind in ("error", "hang", "crash") or (each.kind == "warning" and each.seen)
    ]
    outputs = [
        each for each in reversed(symptoms) if each.kind == "output" and each.seen and not shown_error(each.seen)
    ]
    in_order = [
        *(each for each in failures if each.role == "wrong"),
        *(each for role in ("wrong", "shown", "expected") for each in outputs if each.role == role),
        *failures,
    ]
    return list(map(_in_words, in_order))


def _in_words(symptom: Symptom) -> str:
    if symptom.role == "expected":
        return f"an output other than {quoted(symptom.seen)}"
    if symptom.seen and symptom.kind != "hang":
        return f"the {symptom.kind} {quoted(symptom.seen)}"
    return "an error" if symptom.kind == "error" else f"a {symptom.kind}"
