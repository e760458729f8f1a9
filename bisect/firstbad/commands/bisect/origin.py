"""Says where within a framework a bug arises: in which stage of its compiler, or in a package that it brings along."""

from dataclasses import replace

from firstbad.engine.request import Request
from firstbad.judging.criterion import BugCriterion
from firstbad.model.profile import Profiles
from firstbad.model.run import Run
from firstbad.porting.added_code import with_stage_switch


def find_compiler_stage(request: Request, bad: Run, criterion: BugCriterion) -> str | None:
    """Run a bad build with more and more of its compiler, and return the first stage with which the bug shows.

    Return None if the script compiles nothing, or if the runs do not single out a stage.
    """
    compiler = request.profiles.get(bad.build.package).compiler
    script = with_stage_switch(bad.spec.script, compiler) if compiler and request.options.rewrite else bad.spec.script
    if not compiler or script is bad.spec.script or script.test is not None:
        return None
    passed: list[str] = []
    for value, stage in compiler.stages.items():
        env = (*bad.cell.env, (compiler.variable, value))
        cell = replace(bad.cell, label=f"{bad.cell.label}, {compiler.variable}={value}", env=env)
        spec = replace(bad.spec, script=script, cell=cell, may_repair=False, port_rounds=0)
        verdict = criterion.verdict(request.runner.run(spec, criterion, "cross-check"))
        if verdict == "unknown":
            request.note(
                f"The compiler's stage at fault is not known: with `{value}`, the script fails in another way."
            )
            return None
        if verdict == "bad":
            without = f", and not with {' or '.join(passed)}" if passed else ""
            request.note(f"The bug arises in {stage}: on {bad.build.label}, it shows with `{value}`{without}.")
            return stage
        passed.append(f"`{value}`")
    return None


def describe_other_package(bad: Run, profiles: Profiles) -> str | None:
    """Say so if the error is raised in a package that is released apart from the framework under test, as Keras is."""
    frames = bad.outcome.signature.frames if bad.outcome.signature else []
    installed = [frame.file for frame in frames if not frame.file.startswith("<")]
    requirement = profiles.requirement_for_module(installed[-1].partition("/")[0]) if installed else None
    if not requirement or profiles.get(requirement).runs_on != bad.build.package:
        return None
    version = bad.outcome.versions.get(requirement)
    if not version:
        return None
    return (
        f"The error is raised in {requirement} {version}, which has releases and a tracker of its own, so the bug is "
        f"probably not in {bad.build.package} itself. `--package {requirement}` searches those releases."
    )
