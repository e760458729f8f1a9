"""Holds the commands against generated histories: `generated.py [COUNT] [FIRST_SEED]`."""

import os
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor

from _common import loopback_user, show

from audit import Audit, audit
from histories import publish

PER_PACKAGE = 20
KINDS = ["quick", "time_limit", "flaky", "removal", "port", "triage"]


def audit_or_crash(user, history) -> Audit:
    """Count a crash as a false claim, so that it does not lose the other histories' results."""
    try:
        return audit(user, history)
    except Exception:
        return Audit(history.seed, false_claims=[traceback.format_exc()])


def audit_package(seeds: range) -> list[Audit]:
    with loopback_user() as user:
        audits = [audit_or_crash(user, history) for history in publish(user.index, seeds)]
    for each in audits:
        if each.false_claims or not (each.is_exact or "time_limit" in each.kind):
            print(each, file=sys.stderr, flush=True)
    return audits


def main(count: int = 1000, first: int = 0) -> None:
    seeds = range(first, first + count)
    packages = [seeds[start : start + PER_PACKAGE] for start in range(0, count, PER_PACKAGE)]
    with ProcessPoolExecutor((os.cpu_count() or 1) + 1) as pool:  # one more, since some runs only wait
        audits = [each for found in pool.map(audit_package, packages) for each in found]
    kinds = {kind: [each for each in audits if kind in each.kind.split()] for kind in KINDS}
    plain = [each for each in audits if each.kind in ("", " triage")]
    rows = [count_up(name, group) for name, group in {"all": audits, "none": plain, **kinds}.items()]
    show(rows, "With", "Histories", "A false claim", "Exact edges", "Every stretch found", "A pass was not run")


def count_up(name: str, audits: list[Audit]) -> list[str | int]:
    facts = [(bool(each.false_claims), each.is_exact, each.has_every_stretch, each.hides_a_pass) for each in audits]
    return [name, len(audits), *map(sum, zip(*facts, strict=True))]


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
