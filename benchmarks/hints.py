"""Probes with and without hints, over the real cases that end in a traceback."""

import sys

from _common import ANSWERS, ROOT, edges, show

import firstbad

RLLIB = ["tf2_encoder", "eager_rnn", "a2c_torch_rnn", "attention_rollout", "a2c_masked_entropy"]
NO_TRACEBACK = ["click_typed_flag", "rich_zero_width_hang"]


def probes(name: str, hints: bool) -> tuple[int, tuple]:
    # Stored outcomes are a hint too, and would flatter the count. The search without hints never looks at them.
    finding = firstbad.bisect(ROOT / "repros" / f"{name}.py", firstbad.Options(quick=True, hints=hints, fresh=hints))
    return sum(bool(step.verdict) for step in finding.stages[0].steps), edges(finding)


def main() -> None:
    rows = []
    for name in sys.argv[1:] or [*(each for each in ANSWERS if each not in NO_TRACEBACK), *RLLIB]:
        (plain, expected), (hinted, answer) = probes(name, False), probes(name, True)
        rows.append([name, plain, hinted, "yes" if answer == expected else "NO"])
        print(rows[-1], file=sys.stderr, flush=True)
    plain, hinted = (sum(row[column] for row in rows) for column in (1, 2))
    show(
        [*rows, ["all", plain, f"{hinted} ({hinted / plain:.2f})", ""]], "Case", "Without", "With hints", "Same answer"
    )


if __name__ == "__main__":
    main()
