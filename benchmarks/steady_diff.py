"""Twenty diffs of a seeded RLlib training step against itself, each from new runs."""

from _common import ROOT

import firstbad

TRIES = 20


def main() -> None:
    script, options = ROOT / "repros" / "rllib_seeded_step.py", firstbad.Options(fresh=True)
    findings = [firstbad.diff(script, "2.8.0", "2.8.0", options) for _ in range(TRIES)]
    print(f"{sum(each.same is True for each in findings)} of {TRIES} diffs found no difference.")
    print(*(each.summary for each in findings if not each.same), sep="\n")


if __name__ == "__main__":
    main()
