"""Recognises failures that come from the script's set-up, such as a missing file, argument or package."""

import re
from collections.abc import Sequence

from firstbad.model.outcome import SCRIPT, FaultKind, Frame, Outcome, SetupFault, Signature
from firstbad.model.profile import Lack
from firstbad.model.python import parse_leniently
from firstbad.model.script import Script

_DESCRIPTIONS: dict[FaultKind, str] = {
    "network": "the script needs a network that it cannot reach",
    "file": "the script needs a file that is not there",
    "argument": "the script needs an argument",
    "variable": "the script needs an environment variable",
    "input": "the script waits for typed input",
    "typo": "the script uses a name that it never defines",
    "name": "the script uses a name or a call that the build does not have",
    "package": "the script needs a package that is not installed",
    "gpu": "the script needs a GPU",
    "cluster": "the script needs a running cluster",
    "compiler": "the script needs a C++ compiler and Python's headers",
    "environment": "a script that is known to be good fails in the same way",
    "sandbox": "the script does something that the Landlock sandbox refuses",
}
_REMEDIES: dict[FaultKind, str] = {
    "network": "Pass --network if you trust the script, or put its data in a file next to it.",
    "file": "Put the file beside the script and give its relative path; hidden files are never copied.",
    "argument": "Give it with --arg.",
    "variable": "Set it with --env NAME=VALUE.",
    "input": "Put the answer in the script, which has no keyboard.",
    "typo": "Correct the spelling, or add the missing import.",
    "name": "Check the spelling and the arguments, or widen --range.",
    "package": "Add it with --with, or to the script's dependencies.",
    "gpu": "Run the same command with --gpu on a machine that has one.",
    "cluster": "Make the script start a cluster of its own, or pass --network if you trust it.",
    "compiler": "Install them, as with `sudo apt-get install g++ python3-dev`, and pass --fresh.",
    "environment": "The dependencies do not fit together: choose others with --with, --as-of or --python.",
    "sandbox": "Make the script use only its working folder, or enable user namespaces (see `firstbad doctor`).",
}
_NO_NETWORK = re.compile(r"failure in name resolution|Name or service not known|Network is unreachable|nodename nor")
_REFUSED = re.compile(r"Connection refused|Connect call failed")  # the sandbox has a loopback of its own
_DENIED = re.compile(r"Permission denied|Operation not permitted")
_MISSING_FILE = re.compile(r"file or directory: b?'([^']+)'|^(?:File b?'?)?(\S+?)'? (?:not found|does not exist)")
_MISSING_ARGUMENT = re.compile(r"(?m)arguments are required: (.+)|Missing (?:argument|option) (\S+?)\.?$|^[Uu]sage: ")
_MISSING_MODULE = re.compile(r"No module named '(\w+)'")
_ABSENT_NAME = re.compile(
    r"(?:cannot import name|No module named|has no attribute|unexpected keyword argument) '([\w.]+)'"
    r"|(\w+\(\)) (?:missing \d+ required|takes )"
)
_EXTRAS = r"\[[a-z]+(?:[-_,][a-z0-9]+)*\]"
_BOUND = r"(?:[<>]=?|[=!]=)\d+(?:\.\d+)*(?:(?:a|b|rc)\d+)?"


def describe_fault(fault: SetupFault) -> str:
    has_subject = fault.subject and fault.subject != "<path>"
    return f"{_DESCRIPTIONS[fault.kind]} ({fault.subject})" if has_subject else _DESCRIPTIONS[fault.kind]


def remedy_for(fault: SetupFault) -> str:
    return f"{_REMEDIES[fault.kind]} If that failure is the bug, say so with --expect."


_PIP_INSTALL = re.compile(
    rf"""\bpip3? install (?:-U |--upgrade )?["']?([A-Za-z0-9]+(?:[-_.][A-Za-z0-9]+)*(?:{_EXTRAS})?"""
    rf"(?:{_BOUND}(?:,{_BOUND})*(?![\w*]|\.[\w*])|==[\d.]+\.\*|~=\d+(?:\.\d+)+)?)"
)


def find_setup_fault(outcome: Outcome, script: Script, lacks: Sequence[Lack] = ()) -> SetupFault | None:
    failure = outcome.signature
    if outcome.failed and outcome.isolation == "landlock" and _is_denied(outcome):
        return SetupFault(kind="sandbox", is_certain=True)
    if outcome.status != "fail" or not failure:
        return None
    return (
        _network_fault(failure)
        or _invocation_fault(failure, outcome.log, script)
        or _file_fault(failure)
        or _known_lack(failure, lacks)
        or _package_fault(failure, outcome)
        or (None if outcome.has_attribute else _name_fault(failure, script))
    )


def _known_lack(failure: Signature, lacks: Sequence[Lack]) -> SetupFault | None:
    """Return the fault if a profile knows this failure as a sign of something missing.

    Only a missing compiler is certain. To look for a GPU or a cluster at all may be the package's mistake.
    """
    for lack in lacks:
        for link in (failure, *failure.related):
            if re.search(lack.matches, str(link)):
                return SetupFault(kind=lack.kind, is_certain=lack.kind == "compiler")
    return None


def _is_denied(outcome: Outcome) -> bool:
    """Whether the run met a permission error.

    After a hang or crash the log is searched, since a worker may have met it.
    """
    failure = outcome.signature
    if failure and outcome.status == "fail":
        return any(_DENIED.search(str(link)) for link in (failure, *failure.related))
    return bool(_DENIED.search(outcome.log))


def is_raised_by_script(failure: Signature) -> bool:
    """Whether the script raised the failure, directly or through the standard library."""
    frames = _frames_outside_stdlib(failure)
    return bool(frames) and frames[-1].file == SCRIPT


def requested_package(failure: Signature) -> str | None:
    """Return the requirement that an error from installed code, not from the script, tells the user to install."""
    for link in (failure, *failure.related):
        if (found := _PIP_INSTALL.search(link.message)) and is_raised_by_library(link):
            return found[1]
    return None


def is_raised_by_library(failure: Signature) -> bool:
    return bool(_frames_outside_stdlib(failure)) and not is_raised_by_script(failure)


def _frames_outside_stdlib(failure: Signature) -> list[Frame]:
    return [frame for frame in failure.frames if not frame.file.startswith("<python>")]


def _network_fault(failure: Signature) -> SetupFault | None:
    if _NO_NETWORK.search(failure.message):
        return SetupFault(kind="network", is_certain=True)
    return SetupFault(kind="network") if _REFUSED.search(failure.message) else None


def _invocation_fault(failure: Signature, log: str, script: Script) -> SetupFault | None:
    """Return the fault if the script lacks an argument, an environment variable or typed input.

    If a package reads that input and not the script, the package may be to blame.
    """
    by_script = is_raised_by_script(failure)
    line = _failing_line(failure, script) if by_script else ""
    if failure.type == "SystemExit" and (usage_errors := list(_MISSING_ARGUMENT.finditer(log))):
        names = usage_errors[-1][1] or usage_errors[-1][2] or ""
        return SetupFault(kind="argument", subject=names, is_certain=by_script and bool(names))
    if failure.type in ("IndexError", "ValueError") and "argv" in line and re.search("index|unpack", failure.message):
        return SetupFault(kind="argument", is_certain=True)
    if failure.type == "KeyError" and re.search(rf"environ\[.{re.escape(failure.message[1:-1])}.\]", line):
        return SetupFault(kind="variable", subject=failure.message[1:-1])  # a package may have been meant to set it
    if failure.type == "EOFError" and "input(" in line:
        return SetupFault(kind="input", is_certain=True)
    return None


def _file_fault(failure: Signature) -> SetupFault | None:
    if failure.type not in ("FileNotFoundError", "OSError"):
        return None
    found = _MISSING_FILE.search(failure.message)
    if not found:
        is_missing = failure.type == "FileNotFoundError" or "No such file or directory" in failure.message
        return SetupFault(kind="file") if is_missing else None
    return SetupFault(kind="file", subject=found[1] or found[2])


def _package_fault(failure: Signature, outcome: Outcome) -> SetupFault | None:
    missing = _MISSING_MODULE.match(failure.message)
    name = requested_package(failure) or next(iter(outcome.guarded or ()), None) or (missing[1] if missing else None)
    return SetupFault(kind="package", subject=name) if name else None


def _name_fault(failure: Signature, script: Script) -> SetupFault | None:
    """Return the fault if the script itself uses a name that it never defines, or that the build does not have."""
    # A lazy module raises in its __getattr__. An object that does so has code of its own that may be at fault.
    is_about_module = " object has no " not in failure.message
    frames = [frame for frame in failure.frames if not (is_about_module and frame.function == "__getattr__")]
    if not frames or frames[-1].file != SCRIPT:
        return None
    if failure.type == "NameError" and (undefined := re.match(r"name '(\w+)'", failure.message)):
        from firstbad.repro import syntax  # imported late, because it loads pyflakes

        names = syntax.names(parse_leniently(script.text))
        is_typo = undefined[1] in names.undefined and not names.star
        return SetupFault(kind="typo" if is_typo else "name", subject=undefined[1], is_certain=is_typo)
    absent = _ABSENT_NAME.search(failure.message)
    if absent and not failure.message.startswith("'NoneType'"):
        return SetupFault(kind="name", subject=absent[1] or absent[2])
    return None


def _failing_line(failure: Signature, script: Script) -> str:
    lines, number = script.text.split("\n"), _frames_outside_stdlib(failure)[-1].line
    return lines[number - 1] if 0 < number <= len(lines) else ""
