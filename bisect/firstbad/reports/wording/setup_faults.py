"""What a script's set-up lacks, and the remedy."""

from firstbad.model.setup_faults import Kind, SetupFault

_LACKS: dict[Kind, str] = {
    "network": "the script needs a network that it cannot reach",
    "file": "the script needs a file that is not there",
    "argument": "the script needs an argument",
    "variable": "the script needs an environment variable",
    "input": "the script waits for typed input",
    "typo": "the script uses a name that it never defines",
    "name": "the script uses a name or a call that the build does not have",
    "package": "the script needs a package that is not installed",
    "environment": "a script that is known to be good fails in the same way",
    "sandbox": "the script does something that the Landlock sandbox refuses",
}
_REMEDIES: dict[Kind, str] = {
    "network": "Pass --network if you trust the script, or give it its data in a file beside it.",
    "file": "Put the file beside the script and give its relative path; hidden files are never taken.",
    "argument": "Give it with --arg.",
    "variable": "Set it with --env NAME=VALUE.",
    "input": "Put the answer in the script, which has no keyboard.",
    "typo": "Mend the spelling, or add the missing import.",
    "name": "Check the spelling and the arguments, or widen --range.",
    "package": "Add it with --with, or to the script's dependencies.",
    "environment": "The dependencies do not fit together: choose others with --with, --as-of or --python.",
    "sandbox": "Keep it to its working folder, or allow user namespaces as `firstbad doctor` says.",
}


def lack_of(fault: SetupFault) -> str:
    has_subject = fault.subject and fault.subject != "<path>"
    return f"{_LACKS[fault.kind]} ({fault.subject})" if has_subject else _LACKS[fault.kind]


def remedy_for(fault: SetupFault) -> str:
    return f"{_REMEDIES[fault.kind]} If that failure is the bug, say so with --expect."
