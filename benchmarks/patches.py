"""Finds the patch for each report that `reports.py` answered rightly, and scores it against the true fix.

FOLDER and TRUTH are as for reports.py, and ANSWERS holds its findings. An entry of TRUTH gives the fix's `file` and
`functions`, or `changed`, which maps each of its files to its functions. For the commit, it gives `commit`, or the ID
ends in the number of the pull request. Each bisection is limited to the two releases at the fix, unless --whole.
"""

import argparse
import json
import re
import statistics
from collections import Counter
from pathlib import Path

from reports import bisect, score


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("truth", type=Path)
    parser.add_argument("answers", type=Path, nargs="+")
    parser.add_argument("--save", type=Path, required=True, help="a folder; the findings in it are not made again")
    parser.add_argument("--only", default="", help="a pattern for the IDs")
    parser.add_argument("--clone", action="append", default=[], metavar="PACKAGE=PATH", help="also name the commits")
    parser.add_argument("--whole", action="store_true", help="search all releases, and so the break too")
    parser.add_argument("--saved-only", action="store_true", help="score what is saved, and run nothing")
    arguments = parser.parse_args()
    truth, clones = json.loads(arguments.truth.read_text()), dict(each.split("=", 1) for each in arguments.clone)
    quick = {path.stem: json.loads(path.read_text()) for folder in arguments.answers for path in folder.glob("*.json")}
    arguments.save.mkdir(parents=True, exist_ok=True)
    results = []
    for name in sorted(name for name in quick if name in truth and re.search(arguments.only, name)):
        saved, answer, fix = arguments.save / f"{name}.json", quick[name], truth[name]
        if not is_right(answer, fix) or not python_functions(fix) or (arguments.saved_only and not saved.exists()):
            continue
        flags = ["--time-limit", "900", "--repository", clones.get(fix["package"], "none")]
        flags += [] if arguments.whole else ["--range", f">={answer['last_bad']},<={answer['first_fixed']}"]
        report = next(arguments.folder.glob(f"{name}.*"))
        results.append(judge(name, bisect(report, fix, saved, flags), fix, clones))
        print(*results[-1].values(), flush=True)
    print("Patches:", dict(Counter(each["place"] for each in results)), f"of {len(results)}")
    print("Commits:", dict(Counter(each["commit"] for each in results if each["commit"])))
    if runs := [each["runs"] for each in results if each["runs"]]:
        print(f"A patch takes a median of {statistics.median(runs):g} runs with its proof, and at most {max(runs)}.")


def is_right(answer, fix):
    releases = fix.get("fix_in") or [fix.get("holds_fix")]
    return any(score(answer, release) == "right" for release in releases)


def python_functions(fix):
    """Return the functions of the true fix, by Python file. A fix outside any function has none for its file."""
    changed = fix.get("changed") or ({fix["file"]: fix["functions"]} if "file" in fix else {})
    if any(file.endswith((".cc", ".h", ".pyx")) for file in changed):
        return {}
    return {file: functions for file, functions in changed.items() if file.endswith(".py")}


def judge(name, finding, fix, clones):
    patch = next((each for each in finding.get("patches", []) if each["edge"] == "fix"), None)
    if not patch:
        why = [each["explanation"] for each in finding.get("missing_patches", []) if each["edge"] == "fix"]
        return {"name": name, "place": "none", "runs": 0, "commit": "", "detail": (why or [finding["summary"]])[0]}
    is_inside = any(is_in_fix(each, python_functions(fix)) for each in patch["functions"])
    commit = judge_commits(name, patch["commits"], fix) if fix["package"] in clones else ""
    place = "inside" if is_inside else "elsewhere"
    return {"name": name, "place": place, "runs": patch["runs"], "commit": commit, "detail": patch["functions"][:4]}


def is_in_fix(function, true_functions):
    file, _, name = function.partition(":")
    within_package = file.partition("/")[2] or file
    for true_file, names in true_functions.items():
        bare = {re.split(r"::|\.", each)[-1] for each in names if "." not in each}
        is_named = name.rpartition(".")[2] in bare or any(f"{each}.".startswith(f"{name}.") for each in names)
        if true_file.endswith(within_package) and (is_named or not names):
            return True
    return False


def judge_commits(name, commits, fix):
    pull = int(name.rpartition("-")[2])
    is_true = [each["sha"] == fix["commit"] if "commit" in fix else each["pull"] == pull for each in commits]
    return "first" if is_true[:1] == [True] else "listed" if any(is_true) else "other" if commits else "missing"


if __name__ == "__main__":
    main()
