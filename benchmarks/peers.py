"""pypi-version-bisect beside firstbad on the small real cases.

It builds no environments and takes no range, so it is lent both: its check is `firstbad run`.
"""

import time
from unittest.mock import patch

from _common import ANSWERS, ROOT, edges, show
from pypi_version_bisect import _core as peer

import firstbad


def compare(name: str, answer: tuple) -> list[object]:
    script, options = ROOT / "repros" / f"{name}.py", firstbad.Options(quick=True, fresh=True)
    started = time.monotonic()
    finding = firstbad.bisect(script, options)
    ours = ["right" if edges(finding) == answer else "wrong", len(finding.runs), f"{time.monotonic() - started:.1f}"]
    in_range = [step.build for step in finding.stages[0].steps]
    versions = [each for each in peer.fetch_all_versions(finding.package) if each in in_range]
    started = time.monotonic()
    with patch.object(peer, "fetch_all_versions", return_value=versions):
        found = peer.find_affected_range(
            finding.package, lambda version: firstbad.run(script, version, options).exit_status == 1, delay=0
        )
    said = found["first_affected"], found["fixed_in"]
    theirs = f"wrong: bad from {said[0]}, fixed in {said[1]}" if said[0] else "found nothing"
    theirs = "right" if said == (answer[1] or in_range[0], answer[3]) else theirs
    return [name, *ours, theirs, found["checked_count"], f"{time.monotonic() - started:.1f}"]


def main() -> None:
    rows = [compare(name, answer) for name, answer in ANSWERS.items()]
    show(rows, "Case", "firstbad", "Runs", "Seconds", "pypi-version-bisect", "Runs", "Seconds")


if __name__ == "__main__":
    main()
