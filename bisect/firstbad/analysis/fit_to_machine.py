"""Changes a script before any run, so that it asks only for what a run gets, and records what it has to do without."""

import re
from dataclasses import replace

from firstbad.engine.request import Request
from firstbad.judging.complaints import ReportedBug
from firstbad.model.needs import Need, is_permitted
from firstbad.model.ports import GpuSetting, Substitute
from firstbad.model.profile import Profile
from firstbad.model.records import Rewrite
from firstbad.model.repro import Repro
from firstbad.model.script import Script
from firstbad.porting.added_code import with_stage_switch
from firstbad.repro.imports import requirement_name

_RUNS_IN_TIME_LIMIT = 3  # one run may take at most a third of --time-limit
_HANGS_IN_TIME_LIMIT = 6  # every bad build of a hang takes its whole share
_SHORTEST_TIMEOUT = 30.0  # seconds


def fit_to_machine(request: Request, repro: Repro) -> Repro:
    """Return the repro as it will run here. Only a bug report's script is scaled down, or given substitutes."""
    profiles = request.profiles.for_installed(map(requirement_name, repro.requirements))
    repro = _with_needs(repro, *_stated_needs(repro, profiles))
    if repro.settings.is_from_report:
        arrivals = request.profiles.get(repro.settings.package or "").arrivals
        used = tuple(each for each in arrivals if re.search(each.matches, _without_comments(repro.script)))
        repro = _with_share_of_time(request, replace(repro, arrivals=used))
    if repro.script.test is not None:
        return repro
    repro = _with_requested_stage(repro, profiles)
    if not request.options.rewrite:
        return repro
    repro = _without_gpus(repro, profiles)
    if repro.settings.is_from_report:
        repro = _scaled_down(repro, profiles)
        for substitute in (each for profile in profiles for each in profile.ports.substitutes):
            repro = _with_substitute(repro, substitute)
    return repro


def _without_comments(script: Script) -> str:
    return re.sub(r"(?m)^\s*#.*", "", script.code)


def _with_needs(repro: Repro, *needs: Need) -> Repro:
    return replace(repro, script=replace(repro.script, needs=(*repro.script.needs, *needs))) if needs else repro


def _stated_needs(repro: Repro, profiles: list[Profile]) -> list[Need]:
    """Return the needs that the script's code or its report shows, and that no option meets."""
    code = _without_comments(repro.script)
    found = (rule.find_in(code, repro.script.report_text) for profile in profiles for rule in profile.needs)
    return [need for need in found if need and not is_permitted(need.met_by, repro.run_limits)]


def _with_share_of_time(request: Request, repro: Repro) -> Repro:
    """Lower the timeout so that one run cannot use up --time-limit, unless the user chose a timeout."""
    time_limit = request.options.time_limit
    if not time_limit or "timeout" in request.loader.given.model_fields_set:
        return repro
    is_a_hang = any(each.kind == "hang" for each in repro.settings.symptoms)
    runs = _HANGS_IN_TIME_LIMIT if is_a_hang else _RUNS_IN_TIME_LIMIT
    share = max(round(time_limit / runs), _SHORTEST_TIMEOUT)
    return repro.with_settings(timeout=float(min(repro.settings.timeout, share)))


def _with_requested_stage(repro: Repro, profiles: list[Profile]) -> Repro:
    """Make the script obey a compiler's variable, if the user sets that or uses it as an axis."""
    settings = repro.settings
    for compiler in filter(None, (profile.compiler for profile in profiles)):
        if compiler.variable in settings.env or f"env.{compiler.variable}" in settings.axes:
            repro = replace(repro, script=with_stage_switch(repro.script, compiler))
    return repro


def _without_gpus(repro: Repro, profiles: list[Profile]) -> Repro:
    script = _with_settings_changed(repro.script, [each for profile in profiles for each in profile.ports.gpu_settings])
    if script is repro.script:
        return repro
    note = "The script asks for GPUs, and ran on the CPU. A bug that needs a GPU cannot show."
    need = Need("a GPU", f"the script has `{script.rewrites[-1].old}`", "gpu")
    return _with_needs(replace(repro, script=script, notes=(*repro.notes, note)), need)


def _scaled_down(repro: Repro, profiles: list[Profile]) -> Repro:
    script = _with_settings_changed(repro.script, [each for profile in profiles for each in profile.ports.size_limits])
    if script is repro.script:
        return repro
    need = Need("a larger machine", f"the script has `{script.rewrites[-1].old}`")
    return _with_needs(replace(repro, script=script), need)


def _with_settings_changed(script: Script, settings: list[GpuSetting]) -> Script:
    mentioned = [each for each in settings if re.search(each.key, script.code) and each.matches_script(script.code)]
    if not mentioned:
        return script
    from firstbad.porting.gpus import rewrite_for_cpu  # its parser takes a while to load

    return rewrite_for_cpu(script, mentioned)


def _with_substitute(repro: Repro, substitute: Substitute) -> Repro:
    if not substitute.matches_script(repro.script.code) or is_permitted(substitute.met_by, repro.run_limits):
        return repro
    # With other data, an output or a check of the script's own could differ on any build.
    only_raises = ReportedBug.from_settings(repro.settings).is_only_a_failure
    if substitute.only_for_errors and not only_raises:
        return repro
    from libcst import ParserSyntaxError

    from firstbad.porting.adapters import add_adapter

    try:
        script = add_adapter(repro.script, substitute)
    except (ParserSyntaxError, RecursionError):
        return repro
    if script is repro.script:
        return repro
    script = replace(script, rewrites=(*script.rewrites, Rewrite(new=f"{substitute.name}(...)", why=substitute.why)))
    return _with_needs(replace(repro, script=script), Need(substitute.instead_of, substitute.why, substitute.met_by))
