"""Writes the current finding of each repro, and an index. `nox -s results -- NAME...` renews only some."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tabulate import tabulate

import firstbad
from firstbad import Finding, Options
from firstbad.cli.progress import PlainLines

FOLDER = Path(__file__).parent
TORCH_AND_TF = "repros/loss_tf_vs_torch.py"
NOT_BISECTED = ("drift_jinja2_markupsafe", "loss_tf_vs_torch", "rllib_seeded_step")
SLOW = ("a2c_masked_entropy", "a2c_torch_rnn", "attention_rollout", "eager_rnn", "tf_keras_import", "tf_nightly_float4")
VARIABLES = {"a2c_masked_entropy": {"MUST_LEARN": "1"}}


def bisect_afresh(script: Path, listener: PlainLines) -> Finding:
    """Stored outcomes would steer the search, and make the finding depend on what this machine ran before."""
    options = Options(quick=script.stem in SLOW, fresh=True, env=VARIABLES.get(script.stem, {}))
    return firstbad.bisect(script, options, listener=listener)


def hunts() -> list[tuple[str, str, Options]]:
    on_tensorflow = Options(package="ray", python="3.10", with_=["tensorflow"], without=["torch"], time_limit=1200)
    on_torch = Options(package="ray", time_limit=600)
    return [
        ("2.5.0", "2.7.2", on_tensorflow),
        ("2.7.2", "2.8.0", on_tensorflow),
        ("2.54.1", "2.59.0", on_torch),
        ("2.59.0", "2.60.1", on_torch),
        ("2.60.1", "2.61.0", on_torch),
        ("24.1.0", "26.2.0", Options(package="boltons")),
        ("10.8.0", "11.2.1", Options(package="more-itertools")),
        ("3.5", "3.7", Options(package="networkx")),
    ]


def questions() -> dict[str, Callable[..., Finding]]:
    scripts = [path for path in sorted(Path("repros").glob("*.py")) if path.stem not in NOT_BISECTED]
    ray = Options(package="ray")
    return {
        **{f"{path.stem}.bisect": partial(bisect_afresh, path) for path in scripts},
        "drift_jinja2_markupsafe.drift": partial(
            firstbad.drift, "repros/drift_jinja2_markupsafe.py", "2022-01-25", "2022-02-25"
        ),
        "tf2_encoder.drift": partial(
            firstbad.drift, "repros/tf2_encoder.py", "2023-06-22", "today", Options(with_=["ray==2.5.1"])
        ),
        "tf2_encoder.matrix": partial(
            firstbad.matrix, "repros/tf2_encoder.py", Options(axes=["ray=2.4.0,2.5.1,2.8.0", "torch=absent,1.12.1"])
        ),
        "tf_nightly_float4.confirm": partial(
            firstbad.confirm, "repros/tf_nightly_float4.py", "nightly", Options(bad="nightly:2025-11-14")
        ),
        "a2c_masked_entropy.diff": partial(
            firstbad.diff,
            "repros/a2c_masked_entropy.py",
            "2.0.0",
            "2.0.0,env.ENTROPY_COEFF=0.5",
            Options(watch=["moved"]),
        ),
        "loss_tf_vs_torch.diff": partial(firstbad.diff, TORCH_AND_TF, "tensorflow=era", "torch=era"),
        "loss_tf_vs_torch_perturbed.diff": partial(
            firstbad.diff, TORCH_AND_TF, "tensorflow=era", "torch=era,env.CLIP=0.21"
        ),
        "rllib_seeded_step.diff": partial(firstbad.diff, "repros/rllib_seeded_step.py", "2.8.0", "2.8.0"),
        "ray_2.5.0.qualify": partial(firstbad.qualify, ["repros"], "2.4.0", "2.5.0", ray),
        "ray_2.8.0.qualify": partial(firstbad.qualify, ["repros"], "2.7.2", "2.8.0", ray),
        "ray_newest.qualify": firstbad.qualify,
        **{
            f"{options.package}_{candidate}.hunt": partial(firstbad.hunt, baseline, candidate, options)
            for baseline, candidate, options in hunts()
        },
    }


def write_index() -> None:
    rows = []
    for path in sorted(FOLDER.glob("*.json")):
        finding = firstbad.load(path)
        summary = finding.summary.replace("|", "\\|").replace("<", "\\<")
        rows.append([f"[{path.stem}]({path.stem}.md)", summary, f"[JSON]({path.name})"])
    table = tabulate(rows, ["Finding", "Answer", "Data"], "github")
    (FOLDER / "README.md").write_text(
        f"# Results\n\nWritten by `nox -s results`, from the scripts in `repros/` and from hunts.\n\n{table}\n"
    )


def main(wanted: list[str]) -> None:
    for name, ask in questions().items():
        if not wanted or name.startswith(tuple(wanted)):
            finding = ask(listener=PlainLines())
            print(f"{name}: {finding.summary}", flush=True)
            (FOLDER / f"{name}.json").write_text(firstbad.render(finding, "json"))
            (FOLDER / f"{name}.md").write_text(firstbad.render(finding, "markdown"))
            write_index()


if __name__ == "__main__":
    main(sys.argv[1:])
