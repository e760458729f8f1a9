"""Gives a report about a fault that raises nothing, such as a graph break, a script in which it does raise."""

import re

from firstbad.model.options import Symptom
from firstbad.model.profile import Profile, QuietFault
from firstbad.model.records import Rewrite
from firstbad.model.script import Script
from firstbad.porting.added_code import add_before_import
from firstbad.repro.loading import format_block, read_block, without_block


def raising_variant(script: Script, profile: Profile) -> Script | None:
    """Return a report's script, changed to raise an error for the fault that it complains of, or else None."""
    block = read_block(script.text, script.name)
    settings = block.tool.get("firstbad", {})
    symptoms = [Symptom.model_validate(each) for each in settings.get("symptoms", ())]
    fault = next((each for each in profile.quiet_faults if _is_the_complaint(each, script, symptoms)), None)
    if not fault or not symptoms:
        return None
    if not any(each.kind == "error" and each.seen for each in symptoms):
        settings = settings | {"symptoms": [{"kind": "error", "seen": fault.error}]}
        table = block.model_dump(by_alias=True, exclude_defaults=True) | {"tool": block.tool | {"firstbad": settings}}
        script = script.with_text(f"{format_block(table)}{without_block(script.text)}")
    variant = add_before_import(script, fault.module, fault.code, Rewrite(new=f"raise {fault.error}", why=fault.why))
    return None if variant is script else variant


def _is_the_complaint(fault: QuietFault, script: Script, symptoms: list[Symptom]) -> bool:
    """Whether the report speaks of this fault, and names no other failure that could be its bug."""
    if not re.search(fault.report, script.report_text) or not re.search(fault.matches, script.code):
        return False
    if fault.unless and re.search(fault.unless, script.code):
        return False
    if any(each.kind in ("hang", "crash") for each in symptoms):
        return False
    errors = (each.seen.partition(":")[0] for each in symptoms if each.kind == "error" and each.seen)
    return all(name.rpartition(".")[2] == fault.error for name in errors)
