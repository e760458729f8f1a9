"""Describes a bug and its symptoms in words."""

from firstbad.judging.criterion import OutputChange
from firstbad.model.options import Settings, Symptom

_LONGEST = 100


def describe_contrast(contrast: OutputChange) -> str:
    return f"{contrast.difference.right!r} in place of {contrast.difference.left!r}"


def quoted(value: str) -> str:
    """Put a value on one line in backticks, shortened if it is long."""
    line = " ".join(value.split())
    return f"`{line[:_LONGEST]}...`" if len(line) > _LONGEST else f"`{line}`"


def has_no_symptom(settings: Settings) -> bool:
    """Whether the report gives no error, output or other symptom by which to recognise its bug."""
    return not settings.expect and not any(map(_symptom_in_words, settings.symptoms))


def describe_symptom(settings: Settings) -> str:
    described = [words for words in map(_symptom_in_words, settings.symptoms) if words]
    return described[-1] if described else f"--expect {settings.expect!r}"


def _symptom_in_words(symptom: Symptom) -> str:
    if symptom.seen:
        return f"the {symptom.kind} {quoted(symptom.seen)}"
    if symptom.kind == "output":
        return f"an output other than {quoted(symptom.expected)}" if symptom.expected else ""
    return "an error" if symptom.kind == "error" else f"a {symptom.kind}"
