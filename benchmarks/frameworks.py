"""Bisects reports from the trackers of Ray, TensorFlow and Torch as they were posted, and scores the answers.

FOLDER has a file ID.md for each report. TRUTH is a JSON object that gives for each ID its `package`, the day it was
`filed`, and `fix_in`, the releases that can be the first to hold its fix.
"""

import argparse
import hashlib
import json
import random
import re
from collections import Counter
from pathlib import Path

from reports import bisect, print_costs

# Why a report has no answer, by the words of the summary. The first that matches counts.
REASONS = {
    "cannot be run here": "annot be run here",
    "no script": "has no Python code|has no runnable script",
    "the time ran out": "Incomplete",
    "about memory or speed": "does not measure",
    "no quoted error or output": "quotes no error|shows no symptom",
    "the script fails before it gets to the bug": "did not get",
    "the script does not do as the report says": "was not reproduced",
    "every release does the same": "no tested release gave a better result|no later release was seen to differ",
    "no later release can be judged": "no release was seen to|no fix was seen|cannot be judged",
    "something else": "",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("truth", type=Path)
    parser.add_argument("answers", type=Path, help="a folder for the findings; those that it holds are not made again")
    parser.add_argument("--part", choices=["all", "tuning", "held-out"], default="all")
    parser.add_argument("--only", default="", help="a pattern for the IDs")
    parser.add_argument("--sample", type=int, help="take this many reports, drawn at random with a fixed seed")
    parser.add_argument("--fresh", action="store_true", help="ignore stored outcomes, as timing needs")
    parser.add_argument("--saved-only", action="store_true", help="score the findings that are there, and make none")
    arguments = parser.parse_args()
    truth = json.loads(arguments.truth.read_text())
    parts = split(truth)
    names = sorted(name for name in parts[arguments.part] if re.search(arguments.only, name))
    names = random.Random(0).sample(names, len(names))[: arguments.sample]
    names.sort(key=lambda name: (truth[name]["package"], truth[name]["filed"]))  # neighbours share environments
    if arguments.saved_only:
        names = [name for name in names if (arguments.answers / f"{name}.json").exists()]

    arguments.answers.mkdir(parents=True, exist_ok=True)
    flags = ["--quick", "--time-limit", "300", *(["--fresh"] if arguments.fresh else [])]
    answers = {
        name: bisect(arguments.folder / f"{name}.md", truth[name], arguments.answers / f"{name}.json", flags)
        for name in names
    }
    print_scores(answers, truth, parts)


def split(truth):
    """Return the IDs of each part. The third that comes first by hash is held out."""
    by_hash = sorted(truth, key=lambda name: hashlib.sha256(name.encode()).digest())
    third = len(truth) // 3
    return {"tuning": by_hash[third:], "held-out": by_hash[:third], "all": by_hash}


def score(finding, fix_in):
    claims = finding["exit_status"] == 0 and (finding["first_fixed"] or "not fixed" in finding["summary"])
    if not claims:
        return "no answer"
    return "right" if {finding["first_fixed"], *finding["backports"]} & set(fix_in) else "wrong"


def reason_for(finding):
    return next(reason for reason, pattern in REASONS.items() if re.search(pattern, finding["summary"]))


def print_scores(answers, truth, parts):
    scores = {name: score(finding, truth[name]["fix_in"]) for name, finding in answers.items()}
    for name in (name for name in answers if scores[name] == "wrong"):
        print(f"wrong: {name} (fix in {', '.join(truth[name]['fix_in'])}): {answers[name]['summary']}")
    for part, members in parts.items():
        print(part, dict(Counter(scores[name] for name in members if name in scores)))
    for package in sorted({truth[name]["package"] for name in answers}):
        print(package, dict(Counter(scores[name] for name in answers if truth[name]["package"] == package)))
    unanswered = [answers[name] for name in answers if scores[name] == "no answer"]
    print("No answer, by reason:", dict(Counter(map(reason_for, unanswered)).most_common()))
    print_costs([answers[name] for name in answers if scores[name] == "right"])


if __name__ == "__main__":
    main()
