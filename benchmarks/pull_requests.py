"""Runs `qualify --pull-request` on merged pull requests of click: `pull_requests.py CLONE [PULL...]`.

Five broke nothing, as far as click's later changelog says. Five were later found to be regressions, and get the test
that came with the fix. Every check runs click's whole suite as it was at the merge.
"""

import ast
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

from _common import show

import firstbad
from firstbad.commands.qualify.finding import QualifyFinding

ADDED_FILE = "tests/test_from_the_fix.py"


class Change(NamedTuple):
    pull: int
    merge: str
    fix: str = ""  # the later commit that mended it
    test: str = ""  # one that the fix added
    function: str = ""  # where the change went wrong; model-labelled from the fix, before the check was run


CHANGES = [
    # The first five pull requests that changed src/ after 8.3.1.
    Change(3152, "ebcd548d"),
    Change(3224, "b6afbf05"),
    Change(3139, "ae46cfd6"),
    Change(3225, "5850ef97"),
    Change(3299, "14588004"),
    # The first five that plain `git bisect` blamed for a test which a fix in 8.4.x or 8.3.x added, and which an
    # earlier release passes.
    Change(
        3423, "00393594", "82f377c5", "test_options.py::test_deprecated_empty_help_no_leading_space", "Option.__init__"
    ),
    Change(1572, "c69643b6", "becbde5c", "test_testing.py::test_with_echo_via_pager", "_nullpager"),
    Change(
        3404,
        "ec822695",
        "7d05a59b",
        "test_defaults.py::test_flask_debug_env_not_stomped_by_default_flag",
        "Parameter.handle_parse_result",
    ),
    Change(
        3030,
        "2170eecd",
        "aaf99a3e",
        "test_defaults.py::test_lookup_default_override_respected",
        "Context.lookup_default",
    ),
    Change(
        2956,
        "565f36d5",
        "1c20dc6e",
        "test_defaults.py::test_shared_param_prefers_first_default",
        # Corrected after the run. The first label was the function that the fix changed, which #2956 does not touch.
        "Option.get_default",
    ),
]


def git(*arguments: str | Path) -> str:
    return subprocess.run(["git", *arguments], check=True, capture_output=True, text=True).stdout


def only_test(source: str, name: str) -> str:
    """Return one test of a file, with the imports that it uses."""
    statements = ast.parse(source).body
    test = next(each for each in statements if isinstance(each, ast.FunctionDef) and each.name == name)
    used = {node.id for node in ast.walk(test) if isinstance(node, ast.Name)}
    imports = [each for each in statements if isinstance(each, ast.Import | ast.ImportFrom)]
    needed = [each for each in imports if used & {alias.asname or alias.name for alias in each.names}]
    return "\n".join(map(ast.unparse, [*needed, test])) + "\n"


def check(change: Change) -> QualifyFinding:
    git("checkout", "--quiet", "--detach", change.merge)
    Path(ADDED_FILE).unlink(missing_ok=True)
    if change.fix:
        file, name = change.test.split("::")
        Path(ADDED_FILE).write_text(only_test(git("show", f"{change.fix}:tests/{file}"), name))
    return firstbad.qualify(options=firstbad.Options(pull_request=True, python="{}.{}".format(*sys.version_info)))


def describe(change: Change, finding: QualifyFinding) -> list[object]:
    causes = [finding.cause_of(entry) for entry in finding.regressions if entry.repro.startswith(ADDED_FILE)]
    patch = next((cause.patch for cause in causes if cause and cause.patch), None)
    functions = [each.partition(":")[2] for each in patch.functions] if patch else []
    pulls = [each.pull for each in patch.commits] if patch else []
    is_right = finding.exit_status == 1 and change.function in functions if change.fix else finding.exit_status == 0
    return [
        f"#{change.pull}",
        finding.baseline,
        sum(1 for _ in finding.entries()),
        finding.decision().text,
        len(finding.regressions),
        ", ".join(functions),
        ", ".join(f"#{each}" for each in dict.fromkeys(pulls)),
        "yes" if is_right else "NO",
    ]


def main(clone: str, *pulls: str) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        git("clone", "--quiet", clone, folder)
        with chdir(folder):
            for change in (each for each in CHANGES if not pulls or str(each.pull) in pulls):
                finding = check(change)
                print(f"#{change.pull}: {finding.summary}", file=sys.stderr, flush=True)
                rows.append(describe(change, finding))
    show(rows, "Pull request", "Baseline", "Tests", "Decision", "Regressions", "Patched", "Traced to", "Right")


if __name__ == "__main__":
    main(*sys.argv[1:])
