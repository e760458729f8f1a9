"""Holds `bisect` against generated bug reports: `generated_reports.py [COUNT] [FIRST_SEED] [LANGUAGE,...]`."""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from _common import loopback_user, show

from indexes import republish
from written_reports import KINDS, Report, answer, publish

PER_PACKAGE = 50
RESULTS = ["right", "no answer", "false claim"]


def answer_package(languages: list[str], seeds: range) -> list[tuple[Report, str]]:
    reports = [Report(seed, languages[seed % len(languages)]) for seed in seeds]
    results = []
    with loopback_user() as user:
        republish(user.index, "pytest")
        publish(user.index, reports)
        for report in reports:
            result, summary = answer(user, report)
            results.append((report, result))
            if result != "right":
                truth = f"bad from 1.{report.first_bad}, fixed in 1.{report.first_fixed}"
                print(result, report.seed, report.language, report.kind, report.traps, truth, summary, file=sys.stderr)
    return results


def main(count: str = "1000", first: str = "0", languages: str = "en,es,zh") -> None:
    seeds = range(int(first), int(first) + int(count))
    packages = [seeds[start : start + PER_PACKAGE] for start in range(0, len(seeds), PER_PACKAGE)]
    with ProcessPoolExecutor() as pool:
        results = [
            each for found in pool.map(partial(answer_package, languages.split(",")), packages) for each in found
        ]
    rows = []
    for name in ["all", *languages.split(","), *KINDS]:
        counts = Counter(result for report, result in results if name in ("all", report.language, report.kind))
        rows.append([name, counts.total(), *(counts[result] for result in RESULTS)])
    show(rows, "Of", "Reports", "Right", "No answer", "A false claim")


if __name__ == "__main__":
    main(*sys.argv[1:])
