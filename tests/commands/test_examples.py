"""Reports that point to the package's own example, or to its program."""

import pytest

import firstbad
from users import BAD, GOOD, edges

pytestmark = pytest.mark.shared_environments

ERROR = "\n\n```\nValueError: the widget melted\n```\ndemo version: 1.1\n"
EXAMPLE = """import sys

import demo

config = {
    "size": 1,
    "hot": False,
}
if __name__ == "__main__" and (config["hot"] or sys.argv[1:] == ["--heat", "9"]):
    demo.work()
"""
PROGRAM = """import json, sys
import demo
def main():
    assert open(sys.argv[3]).read() == "plan"
    if json.loads(sys.argv[5])["hot"]:
        demo.work()
"""


@pytest.fixture
def report(user, index):
    for number, (code, folder) in enumerate([(GOOD, ""), (BAD, ""), (BAD, "basic/"), (GOOD, "basic/")]):
        files = {
            "__init__.py": code,
            f"examples/{folder}oven.py": EXAMPLE,
            "cli.py": PROGRAM,
            "examples/a.yaml": "plan",
        }
        index.publish(
            "demo", f"1.{number}", files={f"demo/{name}": text for name, text in files.items()}, day=3 * number
        )

    def write(text):
        (user.folder / "report.md").write_text(text + ERROR)
        return "report.md"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "Run `python examples/oven.py --heat 9` to see it.",
        "```\n$ python3 /home/me/src/demo/examples/oven.py \\\n    --heat=9 > log\n```",
        "    python -m demo.examples.oven --heat 9",
        "Run demo/examples/oven.py after adding hot: True in its config.",
    ],
)
@pytest.mark.long_after(2)
def test_an_example_is_taken_from_the_wheel(user, report, text):
    assert edges(user.bisect(report(text), package="demo", quick=True)) == ("1.0", "1.1", "1.2", "1.3")


def test_import_writes_the_example_out(user, report):
    firstbad.import_report(report("Run `python examples/oven.py --heat 9`."), "oven.py", user.options(package="demo"))
    assert (user.folder / "oven.py").read_text().endswith(EXAMPLE)
    assert firstbad.run("oven.py", "1.1", user.options()).exit_status == 1


def test_a_file_of_the_reporters_own_is_not_taken_for_an_example(user, report):
    finding = firstbad.import_report(report("I run kitchen/oven.py."), "oven.py", user.options(package="demo"))
    assert (finding.script, "no runnable script" in finding.summary) == (None, True)


def test_a_command_line_is_a_script(user, report):
    (user.folder / "demo.toml").write_text('[commands]\ndemo = "demo.cli:main"')
    text = """```\ndemo bake -f examples/a.yaml --config='{"hot": true, "note": "$(date)"}'\n```"""
    finding = user.bisect(report(text), package="demo", quick=True, profile=[user.folder / "demo.toml"])
    assert edges(finding) == ("1.0", "1.1", "1.2", "1.3")
