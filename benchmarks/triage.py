"""How soon real reports get their first status, and whether the rest of a triage bears it out.

FOLDER and TRUTH are those of reports.py. Run it twice: the first time fills the cache of downloads.
"""

import argparse
import json
import random
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from _common import show

import firstbad

SAMPLE = 50


def save_as_issue(report: Path, filed: str, folder: Path) -> Path:
    """A tracker knows the day."""
    title, _, body = report.read_text().partition("\n")
    path = folder / f"{report.stem}.json"
    path.write_text(json.dumps({"title": title, "body": body, "createdAt": filed}))
    return path


def triage(package: str, issues: list[Path], seconds_each: float) -> tuple[firstbad.Finding, dict[str, str], float]:
    """Also each report's first status, and when the last of those came."""
    first, arrivals, started = {}, [], time.monotonic()

    def listen(event: firstbad.Event) -> None:
        source, _, news = event.text.partition(": ")
        if event.kind == "news" and Path(source) in issues and source not in first:
            first[source] = news.partition(".")[0]
            arrivals.append(time.monotonic() - started)

    options = firstbad.Options(package=package, quick=True, fresh=True, time_limit=seconds_each * len(issues))
    return firstbad.triage(issues, options, listener=listen), first, max(arrivals, default=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("truth", type=Path)
    parser.add_argument("--seconds-each", type=float, default=120, help="the time limit, for each report")
    parser.add_argument("--keep", type=Path, help="a folder for each package's finding")
    arguments = parser.parse_args()
    truth = json.loads(arguments.truth.read_text())
    by_package = defaultdict(list)
    for name in sorted(random.Random(0).sample(sorted(truth), SAMPLE)):
        by_package[truth[name]["package"]].append(name)

    waited, moves, rows = 0.0, Counter(), []
    with tempfile.TemporaryDirectory() as folder:
        for package, names in by_package.items():
            issues = [
                save_as_issue(arguments.folder / f"{name}.txt", truth[name]["filed"], Path(folder)) for name in names
            ]
            finding, first, seconds = triage(package, issues, arguments.seconds_each)
            print(f"{package}: {len(first)} of {len(names)} first statuses after {seconds:.0f} s", flush=True)
            waited += seconds
            if arguments.keep:
                arguments.keep.mkdir(exist_ok=True)
                (arguments.keep / f"{package}.json").write_text(firstbad.render(finding, "json"))
            for name, entry in zip(names, finding.issues, strict=True):
                moves[first.get(entry.source, "none"), entry.status] += 1
                if entry.status != "needs-repro":
                    rows.append([name, first.get(entry.source), entry.status, truth[name]["holds_fix"], entry.summary])
    show(rows, "Report", "First status", "Last status", "Fix in", "Answer")
    show([[*move, count] for move, count in moves.most_common()], "First status", "Last status", "Reports")
    print(f"The first statuses took {waited:.0f} s in all.")


if __name__ == "__main__":
    main()
