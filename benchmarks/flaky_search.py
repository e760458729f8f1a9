"""Compare the search for flaky bugs with git-bayesect, in one seeded simulation.

Each trial plants an edge at random among the builds. Neither search is told the rates. Each stops when its
likeliest answer reaches the confidence, or at the budget, and is right if that answer is the planted edge.
"""

import argparse
import random
from collections.abc import Callable
from statistics import fmean

import numpy as np
from git_bayesect import Bisector  # type: ignore[import-untyped]
from tabulate import tabulate

from firstbad.search.noisy import NoisySearch

BUILDS = 128
CONFIDENCE = 0.95
BUDGET = 2000
# The failure rates of bad builds and of good ones.
SCENARIOS = [(0.5, 0), (0.3, 0), (0.5, 0.02), (0.3, 0.02), (0.5, 0.05), (0.3, 0.05), (0.9, 0), (0.1, 0)]

Run = Callable[[int], bool]
Search = Callable[[Run], int | None]


def firstbad(run: Run) -> int | None:
    search = NoisySearch(BUILDS)
    for _ in range(BUDGET):
        build = search.next()
        assert build is not None
        search.observe(build, run(build))
        if search.estimate(CONFIDENCE).probability >= CONFIDENCE:
            break
    return search.estimate(CONFIDENCE).after


def bayesect(run: Run) -> int:
    """Drive git-bayesect as its `run` command does, with its default priors. It counts from the newest."""
    newest = BUILDS - 1
    bisector = Bisector(np.ones(BUILDS))
    with np.errstate(divide="ignore", invalid="ignore"):
        for _ in range(BUDGET):
            index = bisector.select()
            bisector.record(index, run(newest - index))
            if bisector.distribution.max() >= CONFIDENCE:
                break
    return newest - int(bisector.distribution.argmax())


def trial(search: Search, rate: float, background: float, seed: int) -> tuple[bool, int]:
    """Return whether the search was right, and how many runs it took."""
    rng = random.Random(seed)
    first_bad = rng.randrange(1, BUILDS)
    runs = 0

    def run(build: int) -> bool:
        nonlocal runs
        runs += 1
        return rng.random() < (rate if build >= first_bad else background)

    return search(run) == first_bad, runs


def score(search: Search, rate: float, background: float, trials: int) -> tuple[float, float]:
    right, runs = zip(*(trial(search, rate, background, seed) for seed in range(trials)), strict=True)
    return fmean(right), fmean(runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000, help="for each row (default: %(default)s)")
    trials = parser.parse_args().trials
    rows = []
    for rate, background in SCENARIOS:
        right, runs = score(firstbad, rate, background, trials)
        their_right, their_runs = score(bayesect, rate, background, trials)
        rows.append((rate, background, right, runs, their_right, their_runs, runs / their_runs))
    headers = [
        "Rate",
        "Background",
        "Right",
        "Runs",
        "git-bayesect right",
        "git-bayesect runs",
        "Ratio of runs",
    ]
    print(f"{BUILDS} builds, {trials} trials a row, confidence {CONFIDENCE}, at most {BUDGET} runs.\n")
    print(tabulate(rows, headers, tablefmt="github", floatfmt=("g", "g", ".1%", ".1f", ".1%", ".1f", ".2f")))


if __name__ == "__main__":
    main()
