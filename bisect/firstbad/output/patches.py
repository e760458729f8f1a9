"""Shows the patch across each edge, or why there is none, in a report and in a comment."""

import shlex
from collections.abc import Sequence

from firstbad.model.records import MissingPatch, Patch, PatchCommit
from firstbad.model.sentences import count_noun, join_first_few
from firstbad.output import parts
from firstbad.output.blocks import Code, Section, TableCell, code, facts, section
from firstbad.output.finding import Finding

_SHORT_LINES = 28
_MOST_FUNCTIONS = 4


def patch_to_hand_over(patches: Sequence[Patch]) -> Patch | None:
    """Return the fix's patch, or else the one that undoes the break."""
    return min(patches, key=lambda each: each.edge != "fix", default=None)


def describe_commit(commit: PatchCommit) -> str:
    pull = f" (#{commit.pull})" if commit.pull and f"#{commit.pull}" not in commit.subject else ""
    return f"{parts.short_label(commit.sha)} {commit.subject}{pull}"


def describe_briefly(patch: Patch) -> str:
    """Name a patch by its first function, and its pull request if that is known."""
    pulls = [f"(#{each.pull})" for each in patch.commits[:1] if each.pull]
    return " ".join([*(each.partition(":")[2] for each in patch.functions[:1]), *pulls])


def patch_sections(
    finding: Finding, patches: Sequence[Patch], missing: Sequence[MissingPatch], patch_file: str | None
) -> list[Section]:
    """Build a section for each edge. `patch_file` is where the patch that is handed over was written, if it was."""
    handed_over = patch_to_hand_over(patches)
    sections = [_patch_section(finding, each, patch_file if each is handed_over else None) for each in patches]
    # The section on the cause already names a dependency.
    unexplained = (each for each in missing if each.reason != "dependency")
    return sections + [
        section(f"No patch for the {each.edge}", facts(("Why", each.explanation))) for each in unexplained
    ]


def with_patch_in_lead(lead: Section, patches: Sequence[Patch], missing: Sequence[MissingPatch]) -> Section:
    """Add to the top of a comment the change that did it, with its pull request and a short diff."""
    compiled = facts(*((f"The {each.edge}", each.explanation) for each in missing if each.reason == "compiled"))
    if not (patch := patch_to_hand_over(patches)):
        return section(lead.title, *lead.blocks, compiled)
    commits = [(f"The {each.edge} came from", _commit_cell(each.commits[0])) for each in patches if each.commits]
    caption = f"This takes the bug out of {parts.short_label(patch.applies_to)} (tried only against this script)"
    return section(
        lead.title, *lead.blocks, compiled, facts(*commits), code(_shortened(patch.diff), "diff", caption=caption)
    )


def _patch_section(finding: Finding, patch: Patch, patch_file: str | None) -> Section:
    bad = parts.short_label(patch.applies_to)
    proof = f"{bad} is good with this patch, and bad without it. It was tried only against this script."
    proof += "" if patch.is_smallest else " The search reached its limit, so a part of it may be enough."
    return section(
        "Patch that carries the fix back" if patch.edge == "fix" else "Patch that undoes the break",
        facts(
            *origin_facts(patch),
            ("Proof", TableCell(proof, runs=parts.existing_runs(finding, patch.proof))),
            ("Also works on", parts.join_labels(patch.also_works_on)),
            ("Is not enough on", parts.join_labels(patch.does_not_work_on)),
            ("Does not apply to", parts.join_labels(patch.does_not_apply_to)),
            ("To apply it", f"in site-packages, run patch -p1 < {shlex.quote(patch_file)}" if patch_file else ""),
        ),
        *diff_blocks(patch),
    )


def origin_facts(patch: Patch) -> list[tuple[str, TableCell | str]]:
    """Return the functions that a patch changes and the commits that made those lines, under their labels."""
    return [
        ("Changes", TableCell(join_first_few(patch.functions, _MOST_FUNCTIONS), code=True)),
        *(("Also from" if place else "Commit", _commit_cell(each)) for place, each in enumerate(patch.commits)),
        *(("Link", each.url) for each in patch.commits[:1]),
    ]


def diff_blocks(patch: Patch) -> list[Code | None]:
    """Show a patch's diff. A long one is shown in short, and then in full where there is room."""
    short = _shortened(patch.diff)
    whole = code(patch.diff, "diff", caption="The whole patch", detail=True)
    return [code(short, "diff"), whole if short != patch.diff else None]


def _commit_cell(commit: PatchCommit) -> TableCell:
    return TableCell(describe_commit(commit))


def _shortened(diff: str) -> str:
    """Return a diff's first lines. If it is long, its unchanged and blank lines go first."""
    lines = diff.rstrip("\n").split("\n")
    if len(lines) <= _SHORT_LINES:
        return diff
    lines = [line for line in lines if line[1:].strip() and not line.startswith((" ", "--- a/", "--- /dev/null"))]
    left_out = len(lines) - _SHORT_LINES
    return "\n".join(lines[:_SHORT_LINES] + ([f"[{count_noun(left_out, 'more line')}]"] if left_out > 0 else []))
