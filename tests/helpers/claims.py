"""Reads a headline or a comment as its reader would, and holds each claim in it against a generated history."""

import re

from histories import GOOD, UNKNOWN

_VERSION = r"(\d+(?:\.\d+)+)"
_SAYS_GOOD = r"(?:good in|fixed in|not in|gone in|passes on \w+|Upgrade \w+ to|there is a fix, use \w+) " + _VERSION
_SAYS_BAD = r"(?:bad in|came back in|shows (?:again )?(?:in|on)(?: saga\d+)?|still on) " + _VERSION
_SAYS_SPAN = rf"(?:bad|came back|and) from {_VERSION} to {_VERSION}( \(of these [^)]*\))?"
_SAYS_ENDS = rf"in {_VERSION} and {_VERSION} \(the (\d+) between them"
_SAYS_FIXED = r"fixed in|gone in|Upgrade \w+ to"
_SAYS_NOT_FIXED = r"and not fixed|Upgrading will not help"
_SAYS_IT_RETURNED = r"came back|may have come back|shows again"


def false_claims_in(text, history, bug, ran, only_advice=False):
    """`ran` holds the releases that the finding has a run of."""
    versions, truths, newest = history.versions, history.truths, history.versions[-1]
    doubted = history.misleading() if re.search("doubtful|may be the cause", text) else []

    def is_bad(version):
        return version in ran and (truths[version] == bug or version in doubted)

    false = []
    if re.search(_SAYS_FIXED, text):
        if newest not in ran and f"the newest release, {newest}, was not run" not in text.lower():
            false.append("fixed, with no word of the newest release")
        if is_bad(newest) and not re.search(_SAYS_IT_RETURNED, text) and not only_advice:
            false.append("fixed, though the newest release is bad")
    if only_advice:
        return false
    false += [f"{each} is good" for each in re.findall(_SAYS_GOOD, text) if truths[each] != GOOD or each not in ran]
    false += [f"{each} is bad" for each in re.findall(_SAYS_BAD, text) if not is_bad(each)]
    if re.search(_SAYS_NOT_FIXED, text) and not is_bad(newest):
        false.append("not fixed")
    for first, last, caveat in re.findall(_SAYS_SPAN, text):
        span = versions[versions.index(first) : versions.index(last) + 1]
        admitted = sum(map(int, re.findall(r"(\d+) (?:was|were)", caveat)))
        if not (is_bad(first) and is_bad(last)) or sum(not is_bad(each) for each in span) > admitted:
            false.append(f"bad from {first} to {last}")
    false += [f"{last} is bad" for _, last, _ in re.findall(_SAYS_ENDS, text) if not is_bad(last)]
    if never := re.search(rf"never worked.*? bad (?:in|from) {_VERSION}(?: to {_VERSION})?", text):
        until = versions[: versions.index(never[2] or never[1])]
        false += [
            "it never worked" for each in until if truths[each] == GOOD or (each not in ran and truths[each] != UNKNOWN)
        ]
    return list(dict.fromkeys(false))
