"""Bisects real bug reports as they were written, and scores the answers against the releases that hold their fixes.

FOLDER has a file ID.txt for each report. TRUTH is a JSON object that gives for each ID its `package`, the day it
was `filed`, and the release that `holds_fix` (or null).
"""

import argparse
import hashlib
import json
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# What an unanswered report lacks, by the words of the answer. The first that matches counts.
LACKS = {
    "no Python code": "has no Python code",
    "code that cannot be completed": "has no runnable script",
    "a quoted error or output": "quotes no error",
    "a release that does as it says": "was not reproduced",
    "a script that gets as far as the bug": "did not get as far|Cannot be run here|could be tested",
    "a release that does better": "release was seen to|gave a better result|no fix was seen|cannot be judged",
    "time": "Incomplete",
    "something else": "",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("truth", type=Path)
    parser.add_argument("answers", type=Path, help="a folder for the findings; those that it holds are not made again")
    parser.add_argument("--part", choices=["all", "tuning", "held-out"], default="all")
    parser.add_argument("--only", default="", help="a pattern for the IDs")
    parser.add_argument("--at-once", type=int, default=1, help="more than 1 spoils the times")
    parser.add_argument("--fresh", action="store_true", help="ignore stored outcomes, as timing needs")
    arguments = parser.parse_args()
    truth = json.loads(arguments.truth.read_text())
    by_hash = sorted(truth, key=lambda name: hashlib.sha256(name.encode()).digest())
    third = len(truth) // 3
    parts = {"tuning": by_hash[third:], "held-out": by_hash[:third], "all": by_hash}
    names = sorted(name for name in parts[arguments.part] if re.search(arguments.only, name))
    flags = ["--quick", "--time-limit", "120", *(["--fresh"] if arguments.fresh else [])]

    def answer(name):
        return bisect(arguments.folder / f"{name}.txt", truth[name], arguments.answers / f"{name}.json", flags)

    arguments.answers.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(arguments.at_once) as pool:
        answers = dict(zip(names, pool.map(answer, names), strict=True))
    scores = {name: score(answers[name], truth[name]["holds_fix"]) for name in names}
    for name in (name for name in names if scores[name] in ("wrong", "unscored")):
        print(f"{scores[name]}: {name} (fix in {truth[name]['holds_fix']}): {answers[name]['summary']}")
    for part, members in parts.items():
        print(part, dict(Counter(scores[name] for name in members if name in scores)))
        changed = sum(answers[name]["merely_changed"] for name in members if scores.get(name) == "right")
        print(f"    {changed} of the right answers say only that the output changed.")
    unanswered = [answers[name]["summary"] for name in names if scores[name] == "no answer"]
    print("The unanswered lack:", dict(Counter(map(lack_in, unanswered)).most_common()))
    print_costs([answers[name] for name in names if scores[name] != "no answer"])


def bisect(report, truth, saved, flags):
    if not saved.exists():
        command = ["bisect", report, "--package", truth["package"], "--filed", truth["filed"], *flags, "--json"]
        started = time.monotonic()
        done = subprocess.run([sys.executable, "-m", "firstbad", *command], capture_output=True, text=True)
        finding = json.loads(done.stdout) if done.stdout else {"summary": done.stderr, "runs": []}
        saved.write_text(json.dumps(finding | {"exit_status": done.returncode, "took": time.monotonic() - started}))
    return json.loads(saved.read_text())


def score(finding, holds_fix):
    claims = finding["exit_status"] == 0 and (finding["first_fixed"] or "not fixed" in finding["summary"])
    if not claims:
        return "no answer"
    if holds_fix is None:
        return "unscored"
    return "right" if holds_fix in (finding["first_fixed"], *finding["backports"]) else "wrong"


def lack_in(summary):
    return next(lack for lack, pattern in LACKS.items() if re.search(pattern, summary))


def print_costs(findings):
    if findings:
        builds = [len({run["build"] for run in finding["runs"]}) for finding in findings]
        seconds = statistics.median(finding["took"] for finding in findings)
        print(f"The median answer takes {seconds:.1f} s and {statistics.median(builds):g} builds.")
        print(f"{sum(not finding['complete'] for finding in findings)} answers are incomplete.")


if __name__ == "__main__":
    main()
