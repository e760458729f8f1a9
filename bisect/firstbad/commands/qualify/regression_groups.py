"""Groups a qualification's regressions by their proved cause, or else by their failure, and shows each group."""

from collections import defaultdict
from collections.abc import Iterator

from firstbad.commands.qualify.results import Entry, Qualification, RegressionCause
from firstbad.commands.qualify.tables import result_cell
from firstbad.model.records import Cause
from firstbad.model.sentences import count_noun, join_first_few
from firstbad.output import parts, patches
from firstbad.output.blocks import Section, Table, TableCell, facts, row, section, table
from firstbad.output.text import one_line

_MOST_SECTIONS = 10  # further groups get one row each
_MOST_EXAMPLES = 3

Groups = dict[str, list[Entry]]  # by their letters


def group_regressions(finding: Qualification) -> Groups:
    """Return the groups: first those with a new regression, and the larger before the smaller."""
    groups: dict[tuple[str, object], list[Entry]] = defaultdict(list)
    for entry in finding.regressions:
        if _proved_cause(finding, entry):
            groups["cause", entry.cause].append(entry)
        elif entry.group is not None:
            groups["failure", entry.group].append(entry)
        else:
            groups["reason", str(entry.signature or entry.reason)].append(entry)
    ordered = sorted(groups.values(), key=lambda group: (not _count_new(group), -len(group)))
    return {parts.group_letter(number): group for number, group in enumerate(ordered)}


def name_cause(cause: RegressionCause) -> str:
    """Name a proved cause in a few words, to follow "The cause is"."""
    if cause.patch:
        functions = join_first_few([each.partition(":")[2] for each in cause.patch.functions], _MOST_EXAMPLES)
        pulls = dict.fromkeys(f"#{each.pull}" for each in cause.patch.commits if each.pull)
        return f"a change to {functions or 'the package'}" + (f" ({', '.join(pulls)})" if pulls else "")
    versions = " and ".join(f"{each.package} {each.version}" for each in cause.dependencies)
    return f"{versions} (mended by {' '.join(cause.bounds)})"


def group_sections(finding: Qualification, groups: Groups) -> list[Section]:
    named = list(groups.items())
    further = (
        row(letter, f"{len(group):,}", _title(finding, group), group[0].repro, key=bool(_count_new(group)))
        for letter, group in named[_MOST_SECTIONS:]
    )
    return [
        *(_group_section(finding, letter, group) for letter, group in named[:_MOST_SECTIONS]),
        section("Further groups of regressions", table(["Group", "Cases", "Cause or failure", "Example"], further)),
    ]


def members_table(finding: Qualification, groups: Groups) -> Table | None:
    rows = (
        row(
            letter,
            entry.repro,
            parts.format_assignments(entry.axes),
            result_cell(finding, "regressions", entry),
            parts.short_label(entry.first_bad or ""),
            "" if entry.reason == group[0].reason else entry.reason,  # the group's section gives that one
            key=entry is group[0] or entry.since == "new",
        )
        for letter, group in groups.items()
        for entry in group
    )
    return table(["Group", "Repro", "Cell", "Result", "First bad", "Reason"], rows)


def _group_section(finding: Qualification, letter: str, group: list[Entry]) -> Section:
    first, cause = group[0], _proved_cause(finding, group[0])
    size = count_noun(len(group), "regression") + (f", {_count_new(group):,} new" if finding.since else "")
    repros = list(dict.fromkeys(entry.repro for entry in group))
    first_bad = list(dict.fromkeys(entry.first_bad for entry in group if entry.first_bad))
    failures = list(dict.fromkeys(one_line(str(entry.signature), 80) for entry in group if entry.signature))
    run = parts.run_at(finding, first.candidate)
    return section(
        f"Group {letter} ({size}){f': {name_cause(cause)}' if cause else ''}",
        facts(
            ("Failure", parts.signature_cell(first.signature)),
            ("Other failures", join_first_few(failures[1:], _MOST_EXAMPLES) if cause else ""),
            ("Reason", first.reason),
            ("Repros", join_first_few(repros, _MOST_EXAMPLES)),
            ("Only with", _axis_values_in_common(finding, group)),
            ("First bad", parts.join_labels(first_bad)),
            *(_proof_facts(finding, cause) if cause else _unproved_facts(finding, group)),
        ),
        *(patches.diff_blocks(cause.patch) if cause and cause.patch else []),
        parts.output_block(run, f"Traceback of group {letter}, from {first.repro}", detail=True) if run else None,
    )


def _proof_facts(finding: Qualification, cause: RegressionCause) -> Iterator[tuple[str, TableCell | str]]:
    yield from patches.origin_facts(cause.patch) if cause.patch else ()
    yield from map(_dependency_fact, cause.dependencies)
    yield "Bound", TableCell(" ".join(cause.bounds), code=True)
    proof = f"each of these passes with the {'patch' if cause.patch else 'bound'}, and fails without it"
    yield "Proof", TableCell(proof, "good", runs=parts.existing_runs(finding, cause.proof))


def _unproved_facts(finding: Qualification, group: list[Entry]) -> Iterator[tuple[str, TableCell | str]]:
    """Yield what the first search for a cause in this group found, if one was made."""
    searched = ((entry, cause) for entry in group if (cause := finding.cause_of(entry)))
    for entry, cause in list(searched)[:1]:
        yield from map(_dependency_fact, cause.dependencies)
        yield "Not proved", f"For {entry.repro}: {cause.explanation}" if len(group) > 1 else cause.explanation


def _dependency_fact(cause: Cause) -> tuple[str, str]:
    if not (cause.package and cause.version):
        return "Dependencies", ", ".join(cause.changes)
    good = f"{cause.last_good} is good" if cause.last_good else "it was not installed before"
    return (
        "Dependency",
        f"{cause.package} {cause.version} is its first bad version ({good}). {cause.explanation}".strip(),
    )


def _axis_values_in_common(finding: Qualification, group: list[Entry]) -> str:
    """List the values that the group has, for each axis on which it lacks some."""
    found = []
    for name, values in finding.axes.items():
        seen = {entry.axes.get(name) for entry in group}
        if len(present := [value for value in values if value in seen]) not in (0, len(values)):
            found.append(f"{name} {' or '.join(present)}")
    return ", ".join(found)


def _title(finding: Qualification, group: list[Entry]) -> str:
    cause = _proved_cause(finding, group[0])
    return name_cause(cause) if cause else "; ".join(filter(None, [str(group[0].signature or ""), group[0].reason]))


def _proved_cause(finding: Qualification, entry: Entry) -> RegressionCause | None:
    cause = finding.cause_of(entry)
    return cause if cause and cause.proof is not None else None


def _count_new(group: list[Entry]) -> int:
    return sum(entry.since == "new" for entry in group)
