"""Takes the script that a person or a coding agent wrote for a bug report, and says why it is refused if it is."""

from typing import Any

from firstbad.analysis.no_answer import NoAnswer
from firstbad.judging.supplied import objection_to_code
from firstbad.model.repro import Repro

# The other settings of a supplied script could say what the bug is, which is for the report to say.
_OWN_SETTINGS = ("range", "pre", "with", "without", "python", "prefer-python", "as-of", "env", "args", "files", "seed")


class ScriptRefused(NoAnswer):
    """A supplied script only imitates the report's bug."""

    def __init__(self, objection: str, seen: str = "") -> None:
        super().__init__(f"The script was refused: {objection}. {seen}".strip(), "Mend the script, and try again.")


def usable_settings(own: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Return those of a supplied script's settings that count, and a note if it has others."""
    others = [key for key in own if key.replace("_", "-") not in (*_OWN_SETTINGS, "format", "package")]
    notes = [f"The report says what the bug is, so the script's {', '.join(others)} did not count."] if others else []
    return {key: value for key, value in own.items() if key.replace("_", "-") in _OWN_SETTINGS}, notes


def check_code(repro: Repro) -> None:
    """Raise ScriptRefused if a supplied script, or a module beside it, tampers with what is to be tested."""
    script = repro.script
    if not script.supplied:
        return
    modules = {name: data.decode(errors="replace") for name, data in script.files.items() if name.endswith(".py")}
    for name, text in {"": script.supplied.text, **modules}.items():
        if objection := objection_to_code(text, script.supplied.modules, repro.settings.symptoms):
            raise ScriptRefused(f"in {name}, {objection}" if name else objection)
