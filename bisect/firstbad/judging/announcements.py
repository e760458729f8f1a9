"""Decides whether a breaking change was intended: deprecated earlier, removed on purpose, or newly rejected."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from firstbad.judging import messages
from firstbad.judging.noise import strip_colour
from firstbad.model.outcome import SCRIPT, Outcome, Signature
from firstbad.model.python import parse_leniently

Notice = Literal["deprecated", "retired", "refused", "documented"]

_RETIRED = re.compile(r"(?i)deprecat|no longer|(has|have) been (removed|renamed|moved)|(was|were) (removed|renamed)")
# Wording that is about a release, and not about the data that a program handles.
_ABOUT_A_RELEASE = re.compile(
    r"(?i)deprecat|no longer support|\bsupport for\b|\buse\b.+\binstead\b|in favou?r of"
    r"|\b(in|since|as of) ([\w-]+ )?(v?\d+\.\d|<version>)|\b(this|the next) (version|release)\b"
)
_REPLACEMENT = re.compile(r"(?i)\buse\b|in favou?r of")
# A name that is quoted, called, dotted or has an underscore. Of a dotted name, the group has the last part.
_CODE_NAME = r"""(?:(?<=[`'"])|\b(?=[A-Za-z_]\w*(?:\(|\.[A-Za-z_]))|\b(?=\w*_))(?:\w+\.)*([A-Za-z_]\w*)"""
_IS_GONE = r"""(?:\([^()]*\))?[`'"]* (?:(?:argument|parameter|option|method|function|class|module|attribute) )?"""
_IS_GONE += r"(?:is |are )?(?:no longer|ha(?:s|ve) been|was|were)\b"
_REJECTS_INPUT = re.compile(
    r"(?i)unsupported|no longer (support|allow|accept)|not (yet )?(support|allowed|permitted|compatible)"
    r"|n't (yet )?support|incompatible"
    r"|\b(must|cannot|can't|can only|only supports?|requires?)\b"
)
_ACCIDENTAL_ERRORS = ("AttributeError", "KeyError", "IndexError", "NameError", "UnboundLocalError", "ZeroDivisionError")
_WARNS = re.compile(r"(?i)deprecat|FutureWarning|will be removed")
_MISSING = ("AttributeError", "ImportError", "ModuleNotFoundError", "TypeError", "KeyError")
_PHRASE_WORDS = 4


def how_announced(
    failure: Signature, baseline_log: str, changed: Mapping[str, tuple[str, str]], script: str
) -> Notice | None:
    """Return how the failure of `script` was announced, or None if it was not.

    `changed` has both texts of each file that differs between the builds.
    """
    lines = [frame.line for frame in failure.frames if frame.file == SCRIPT]
    if _log_warns_about(failure, lines, baseline_log):
        return "deprecated"
    is_scripts_assertion = failure.type == "AssertionError" and failure.frames and failure.frames[-1].file == SCRIPT
    if _RETIRED.search(str(failure)) and not is_scripts_assertion:
        if _says_used_api_was_removed(failure, script) and _is_real_removal_message(failure, changed):
            return "retired"
        if not re.search(r"(?i)support|allow|accept", failure.message):
            return None  # "the entry was removed and cannot be read" does not reject the input either
    if (
        _REJECTS_INPUT.search(failure.message)
        and failure.type not in _ACCIDENTAL_ERRORS
        and _is_new_message(failure, changed)
    ):
        return "refused"
    return None


def was_deprecation_logged(failed: Outcome, passed: Outcome) -> bool:
    """Whether the passing run logged a deprecation warning about what goes wrong in the failing run."""
    # The signature has the line numbers of the bug report, so those of the script are read from the log.
    lines = [int(each) for each in re.findall(r'repro\.py", line (\d+)', failed.log)]
    return failed.signature is not None and _log_warns_about(failed.signature, lines, passed.log)


def _log_warns_about(failure: Signature, lines: Sequence[int | None], log: str) -> bool:
    """Whether `log` has a deprecation warning that names what is missing, or that comes from the failing line.

    A large package warns about many things, so any other warning does not count.
    """
    warnings = [line for line in strip_colour(log).splitlines() if _WARNS.search(line)]
    if any(re.search(rf"repro\.py:{line}: ", warning) for line in lines[-1:] for warning in warnings):
        return True
    if failure.type not in _MISSING or not (names := messages.quoted_names(failure.message)):
        return False
    missing = names[0 if failure.message.startswith("cannot import") else -1].rpartition(".")[2]
    is_name = len(missing) > 3 and (not missing.islower() or "_" in missing)
    name_pattern = rf"\b{missing}\b" if is_name else rf"""[`'".]{missing}\b|\b{missing}[(=`'"]"""
    subjects = (re.split(r"(?i)\buse\b|in favou?r of", each.rpartition("Warning")[2])[0] for each in warnings)
    return any(re.search(name_pattern, subject) for subject in subjects)


def _says_used_api_was_removed(failure: Signature, script: str) -> bool:
    """Whether an error says that part of the API is gone, and the script uses that part.

    "The entry was removed" is about data. An error about a name that only the package itself uses is its own bug.
    """
    api_names, strings = _names_used(script)
    subject = _REPLACEMENT.split(failure.message)[0]
    if _ABOUT_A_RELEASE.search(str(failure)):
        named = {*re.findall(_CODE_NAME, subject), *re.findall(r"(\w+)=", subject)}
        return not named or not named.isdisjoint(api_names | strings)
    return failure.type != "KeyError" and not api_names.isdisjoint(re.findall(_CODE_NAME + _IS_GONE, subject))


def _names_used(script: str) -> tuple[set[str], set[str]]:
    """Return the modules, functions, attributes and keywords that a script uses, and also its strings."""
    names: set[str] = set()
    strings: set[str] = set()
    for node in ast.walk(parse_leniently(script)):
        match node:
            case ast.alias(name=name) | ast.ImportFrom(module=str(name)):
                names.update(name.split("."))
            case ast.Attribute(attr=name) | ast.keyword(arg=str(name)) | ast.Call(func=ast.Name(id=name)):
                names.add(name)
            case ast.Constant(value=str(text)):
                strings.add(text)
    return names, strings


def _is_real_removal_message(failure: Signature, changed: Mapping[str, tuple[str, str]]) -> bool:
    """Whether an error really announces a removal, and does not just quote a name with "deprecated" in it."""
    quotes_it = any(_RETIRED.search(name) for name in messages.quoted_names(failure.message))
    return not quotes_it or _is_new_message(failure, changed)


def _is_new_message(failure: Signature, changed: Mapping[str, tuple[str, str]]) -> bool:
    """Whether the newer build added the failure's message to its source.

    An old check that now fires on a valid program is an accident, and not a decision.
    """
    texts = [changed[frame.file] for frame in failure.frames if frame.file in changed]
    phrases = set(_phrases(failure.message))
    old, new = (phrases.intersection(each for pair in texts for each in _phrases(pair[side])) for side in (0, 1))
    return len(new - old) > len(old)


def _phrases(text: str) -> Iterator[tuple[str, ...]]:
    """Yield every sequence of `_PHRASE_WORDS` consecutive words in `text`."""
    words = re.findall(r"[A-Za-z_]\w+", text)
    return zip(*(words[start:] for start in range(_PHRASE_WORDS)), strict=False)
