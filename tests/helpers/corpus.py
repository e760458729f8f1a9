"""Failures of real releases, model-labelled. `benchmarks/pairs.py` writes them, and says how they are made."""

import json
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from firstbad.judging.same_bug import same_bug
from firstbad.model.outcome import Signature

CORPUS = Path(__file__).parent.parent / "judging" / "corpus.jsonl"


class Failure(NamedTuple):
    package: str
    release: str
    bug: str
    signature: Signature


def load():
    rows = map(json.loads, CORPUS.read_text().splitlines())
    return [Failure(package, release, bug, Signature(**signature)) for package, release, bug, signature in rows]


def pairs(failures):
    """Those of one bug, and those of two bugs that raise one type."""
    one_bug, two_bugs = [], []
    for one, other in combinations(failures, 2):
        if one.package != other.package:
            continue
        if one.bug == other.bug:
            one_bug.append((one, other))
        elif one.signature.type == other.signature.type:
            two_bugs.append((one, other))
    return one_bug, two_bugs


def score(failures):
    """The pairs of one bug and how many of them are split; those of two bugs and how many are merged."""
    one_bug, two_bugs = pairs(failures)
    splits = sum(not same_bug(one.signature, other.signature) for one, other in one_bug)
    merges = sum(same_bug(one.signature, other.signature) for one, other in two_bugs)
    return len(one_bug), splits, len(two_bugs), merges
