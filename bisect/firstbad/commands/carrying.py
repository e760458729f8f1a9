"""Readies a repro for builds and machines that it was not written for."""

import re
from dataclasses import replace

from firstbad.commands.context import Context
from firstbad.model.repro import Repro
from firstbad.repro.imports import name_of

_PORT_ROUNDS = 8


def portable(context: Context, repro: Repro) -> Repro:
    """For the commands that follow one bug across builds."""
    settings, asked = repro.settings, context.steering.port_rounds
    rounds = (_PORT_ROUNDS if asked is None else asked) if context.interpretation.rewrite else 0
    needs_the_whole_run = settings.may_be_flaky or settings.metric or settings.watch or settings.pass_after
    return replace(repro, port_rounds=rounds, may_end_early=not needs_the_whole_run and repro.script.test is None)


def without_gpus(context: Context, repro: Repro) -> Repro:
    profiles = context.profiles.active(map(name_of, repro.requirements))
    settings = [each for profile in profiles for each in profile.ports.gpu_settings]
    asked = [each for each in settings if re.search(each.key, repro.script.code)]
    if not asked or not context.interpretation.rewrite or repro.script.test is not None:
        return repro
    from firstbad.porting.gpus import on_the_cpu  # its parser takes a while to load

    script = on_the_cpu(repro.script, asked)
    if script is repro.script:
        return repro
    note = "The script asks for GPUs, and ran on the CPU. A bug that needs a GPU cannot show."
    return replace(repro, script=script, notes=(*repro.notes, note))
