"""A reading of a report, and its variants: with a prelude's set-up, and with values shown in other ways."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from firstbad.issues import complaints, echoing
from firstbad.issues.completion import Completer
from firstbad.issues.script import with_preamble
from firstbad.model.findings import Rewrite
from firstbad.model.options import Symptom


@dataclass(frozen=True)
class Reading:
    source: str
    symptoms: list[Symptom]
    notes: list[str] = field(default_factory=list)
    rewrites: list[Rewrite] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    example: str = ""  # where `source` only runs each build's own file: that of the reported release


def of(readings: list[Reading], completer: Completer, traceback: str) -> list[Reading]:
    """The likeliest comes once more at the end, with no set-up, which may be the very thing that hides its bug."""
    displays = [*completer.prelude.displays, echoing.PLAINLY]
    shown_otherwise = [variant for reading in readings for variant in _displayed(reading, displays, traceback)]
    return [_set_up(reading, completer) for reading in (*readings, *shown_otherwise)] + readings[:1]


def _displayed(reading: Reading, displays: list[str], traceback: str) -> Iterator[Reading]:
    """The reporter's console may have shown values otherwise than by `repr`, or have failed in showing one."""
    source = reading.source
    if "IPython/core/formatters" in traceback.replace("\\", "/"):
        source = echoing.echoed(source.rstrip()) + "\n"
    elif not any(symptom.kind == "output" and symptom.seen for symptom in reading.symptoms):
        return
    for display in displays:
        if (shown := echoing.displayed(source, display)) != source:
            symptoms = [_under(display, symptom) for symptom in reading.symptoms]
            change = Rewrite(old=echoing.AT_THE_PROMPT, new=display, why="as the reporter's console showed values")
            yield Reading(shown, symptoms, reading.notes, [*reading.rewrites, change])


def _under(display: str, symptom: Symptom) -> Symptom:
    statement = complaints.normal_form(echoing.displayed(symptom.statement, display))
    return symptom.model_copy(update={"statement": statement})


def _set_up(reading: Reading, completer: Completer) -> Reading:
    setup = completer.setup_for(reading.source)
    if not setup:
        return reading
    return replace(reading, source=with_preamble(reading.source, [setup.new]), rewrites=[setup, *reading.rewrites])
