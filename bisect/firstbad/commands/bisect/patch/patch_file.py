"""Writes the file that --patch asks for."""

from pathlib import Path

from firstbad.cache.files import write_atomically
from firstbad.commands.bisect.finding import BisectFinding
from firstbad.model.errors import InputError
from firstbad.model.options import Options, Settings
from firstbad.output.patches import describe_commit, patch_to_hand_over
from firstbad.output.text import one_line


def check_patch_is_possible(options: Options, settings: Settings) -> None:
    if options.quick:
        raise InputError("--quick skips the search for the patch, so it cannot be used with --patch.", "Leave it out.")
    if settings.metric:
        raise InputError("No patch is looked for with --metric.", "Leave out --patch, or make the script assert.")


def write_patch(finding: BisectFinding, path: Path) -> None:
    """Write the fix carried back, or else the break undone. If nothing can be written, say so in a note."""
    if not (patch := patch_to_hand_over(finding.patches)):
        finding.notes.append(f"No patch was found, so {path} was not written.")
        return
    package, builds = finding.package, ", ".join([patch.applies_to, *patch.also_works_on])
    what = f"the fix in {patch.taken_from}" if patch.edge == "fix" else f"the break in {patch.applies_to}, undone"
    header = [
        f"For {package} {builds}: {what}.",
        *map(describe_commit, patch.commits),
        f"firstbad tried it only against {Path(finding.repro).name}, and not against the tests of {package}.",
        f"Apply it in site-packages, with: patch -p1 < {path.name}",
    ]
    data = ("".join(f"# {one_line(line)}\n" for line in header) + patch.diff).encode()
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout
            path.write_bytes(data)
        else:
            write_atomically(path.resolve(), data)
    except OSError as error:
        hint = "The runs are stored, so repeating the command is quick."
        raise InputError(f"Cannot write {path}: {error.strerror}.", hint) from None
    finding.patch_file = str(path)
