"""Runs the calls of mistakes.toml on real releases, and renews the corpus of failures that the tests judge."""

import json
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path

from _common import ROOT, show

import firstbad
from corpus import CORPUS, Failure, score


def collect_failures(package: str, table: dict, folder: Path) -> Iterator[Failure]:
    script = folder / "mistake.py"
    # A port would mend a call whose mistake is an outdated name.
    options = firstbad.Options(package=package, with_=table.get("requirements", []), rewrite=False)
    for name, call in table["calls"].items():
        script.write_text(f"{table['setup']}\n{call}\n")
        for release in table["releases"]:
            run = firstbad.run(script, release, options).runs[0]
            print(package, name, release, run.signature or run.outcome, file=sys.stderr, flush=True)
            is_other = release in table.get("other", {}).get(name, [])
            if run.signature:
                yield Failure(package, release, f"not {name}" if is_other else name.partition("/")[0], run.signature)


def main() -> None:
    mistakes = tomllib.loads((ROOT / "benchmarks" / "mistakes.toml").read_text())
    with tempfile.TemporaryDirectory() as folder:
        failures = [each for name, table in mistakes.items() for each in collect_failures(name, table, Path(folder))]
    rows = ([*each[:3], each.signature.model_dump(exclude_defaults=True)] for each in failures)
    CORPUS.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))
    table = [[name, *score([each for each in failures if each.package == name])] for name in mistakes]
    show([*table, ["all", *score(failures)]], "Package", "Pairs of one bug", "Split", "Pairs of two", "Merged")


if __name__ == "__main__":
    main()
