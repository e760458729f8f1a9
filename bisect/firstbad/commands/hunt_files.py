"""What `hunt -o` writes: for each regression its repro, and a report that is ready to file."""

import re
from collections.abc import Sequence
from pathlib import Path

from firstbad.host.files import write_atomically
from firstbad.inquiry.hunting.leads import Catch
from firstbad.model.digest import digest
from firstbad.model.errors import InputError
from firstbad.model.findings import Discovery, HuntFinding
from firstbad.reports import markdown
from firstbad.reports.layout.hunt import issue

_WORDS_IN_A_NAME = 5


def check_folder(folder: Path | None) -> None:
    if folder and not next(each for each in (folder, *folder.resolve().parents) if each.exists()).is_dir():
        raise InputError(f"Cannot write to {folder}.", "Give -o a folder's name.")


def name_for(found: Discovery) -> Path:
    """Another script gets another name, so an earlier hunt's files are never lost."""
    words = re.findall(r"[a-z][a-z0-9]*", str(found.signature).lower())[:_WORDS_IN_A_NAME]
    name = f"{'_'.join(words)[:60]}_{digest(found.script)[:6]}"
    return Path(name, f"{name}.py") if found.files else Path(f"{name}.py")


def write_regressions(finding: HuntFinding, catches: Sequence[Catch]) -> None:
    """A file that is there already may have been edited since, and stays."""
    for found, catch in zip(finding.regressions, catches, strict=True):
        if found.output:
            script = Path(found.output)
            files = {script.with_name(name): data for name, data in catch.divergence.script.files.items()}
            files[script] = found.script.encode()
            files[script.with_suffix(".md")] = markdown.of_report(issue(finding, found)).encode()
            for path in (each for each in files if not each.exists()):
                write_atomically(path, files[path])
