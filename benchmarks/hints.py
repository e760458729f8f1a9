"""Probes with and without hints, over the real cases that end in a traceback.

The hints' weights were chosen on the cases in repros/, and not on those in regressions/.
"""

import sys
from pathlib import Path

from _common import ANSWERS, ROOT, edges, show

import firstbad

RLLIB = ["tf2_encoder", "eager_rnn", "a2c_torch_rnn", "attention_rollout", "a2c_masked_entropy"]
NO_TRACEBACK = ["click_typed_flag", "rich_zero_width_hang"]


def probes(script: Path, hints: bool) -> tuple[int, tuple]:
    # Stored outcomes are a hint too, and would flatter the count. The search without hints never looks at them.
    finding = firstbad.bisect(script, firstbad.Options(quick=True, hints=hints, fresh=hints))
    return sum(bool(step.verdict) for step in finding.stages[0].steps), edges(finding)


def compare(scripts: list[Path]) -> None:
    rows = []
    for script in scripts:
        (hinted, answer), (plain, expected) = probes(script, True), probes(script, False)
        rows.append([script.stem, plain, hinted, "yes" if answer == expected else "NO"])
        print(rows[-1], file=sys.stderr, flush=True)
    plain, hinted = (sum(row[column] for row in rows) for column in (1, 2))
    total = ["all", plain, f"{hinted} ({hinted / plain:.2f})", ""]
    show([*rows, total], "Case", "Without", "With hints", "Same answer")


def main() -> None:
    compare([ROOT / "repros" / f"{name}.py" for name in [*ANSWERS, *RLLIB] if name not in NO_TRACEBACK])
    compare(sorted(ROOT.glob("benchmarks/regressions/*.py")))


if __name__ == "__main__":
    main()
