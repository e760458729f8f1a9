"""Holds the commands against generated histories: `generated.py [COUNT] [FIRST_SEED]`."""

import sys
from concurrent.futures import ProcessPoolExecutor

from _common import loopback_user, show

from audit import Audit, audit
from histories import publish

PER_PACKAGE = 20


def audit_package(seeds: range) -> list[Audit]:
    with loopback_user() as user:
        audits = [audit(user, history) for history in publish(user.index, seeds)]
    for each in audits:
        if each.false_claims or not each.is_exact:
            print(each, file=sys.stderr, flush=True)
    return audits


def main(count: int = 1000, first: int = 0) -> None:
    seeds = range(first, first + count)
    packages = [seeds[start : start + PER_PACKAGE] for start in range(0, count, PER_PACKAGE)]
    with ProcessPoolExecutor() as pool:
        audits = [each for found in pool.map(audit_package, packages) for each in found]
    false = sum(bool(each.false_claims) for each in audits)
    exact, whole = sum(each.is_exact for each in audits), sum(each.has_every_stretch for each in audits)
    row = [len(audits), false, exact, whole, sum(each.hides_a_pass for each in audits)]
    show([row], "Histories", "With a false claim", "Exact edges", "Every stretch found", "A pass was not run")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
