"""Tracebacks come back in Python's layout, however they were pasted."""

import io
import traceback

import pytest
from rich.console import Console
from rich.traceback import Traceback

from reading import parse

PLAIN = """\
Traceback (most recent call last):
  File "bug.py", line 3, in <module>
    gadget.split("a")
  File "/env/lib/python3.8/site-packages/gadget/core.py", line 41, in split
    raise ValueError(reason)
ValueError: nothing to split"""

CHAIN = f"""\
Traceback (most recent call last):
  File "bug.py", line 1, in find
    return table[key]
KeyError: 'a'

During handling of the above exception, another exception occurred:

{PLAIN}"""

REMOTE = """\
ray::Worker.step() (pid=7, ip=127.0.0.1)
  File "/env/worker.py", line 9, in step
    self.act()
ray.exceptions.RayTaskError(KeyError): ray::Actor.act() (pid=8, ip=127.0.0.1)
  File "/env/actor.py", line 4, in act
    return table[key]
KeyError: 'a'"""


def prefixed(prefix, text):
    return "\n".join(prefix.format(n) + line for n, line in enumerate(text.split("\n"), 10))


@pytest.mark.parametrize("expected", [PLAIN, CHAIN], ids=["plain", "chain"])
@pytest.mark.parametrize(
    "paste",
    [
        lambda text: f"```\n{text}\n```",
        lambda text: f"I get\n{text}\nand that is all.\n\nEnvironment:",
        lambda text: f'```python\nimport gadget\ngadget.go()\n"""\n{text}\n"""\n```',
        lambda text: "I get this: " + " ".join(text.split()),
        lambda text: "\n".join(line.strip() for line in text.split("\n")),
        lambda text: f"```\n\x1b[31m{text}\x1b[0m\n2024-01-01 12:00:00 INFO bye\n```",
        lambda text: f"ERROR worker failed: {text}",
        lambda text: prefixed("> ", text),
        lambda text: prefixed("    ", text),
        lambda text: "```\n" + prefixed("# ", text),
        lambda text: prefixed("2024-03-01T10:00:{}.1234567Z ", text),
        lambda text: prefixed("web_1  | [10:00:{}] ", text),
        lambda text: prefixed("(Worker pid=123) ", text),
    ],
)
def test_layout_is_restored(paste, expected):
    assert parse(paste(expected)).traceback == expected


def test_a_missing_header_is_supplied():
    assert parse(PLAIN.partition("\n")[2]).traceback == PLAIN


def test_a_remote_traceback_is_left_as_it_is():
    assert parse(f"The trial died:\n\n{REMOTE}\n\nWhat I expected").traceback == REMOTE


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Cell In[2], line 3", "File /env/lib/python3.8/site-packages/gadget/core.py:41, in Box.split(text)"),
        (
            "<ipython-input-2-0a1b> in <module>()",
            "/env/lib/python3.8/site-packages/gadget/core.py in split(text)",
        ),
    ],
)
def test_ipython(first, second):
    text = f"""\
---------------------------------------------------------------------------
ValueError                                Traceback (most recent call last)
{first}
      2 import gadget
----> 3 gadget.split("a")

{second}
     40     if not text:
---> 41         raise ValueError(reason)
     42     return text

ValueError: nothing to split
"""
    found = parse(f"```\n{text}```").traceback.split("\n")
    assert found[1].endswith(", line 3, in <module>")
    assert found[2:] == PLAIN.split("\n")[2:]


def fail():
    raise ValueError("nothing to split")


@pytest.mark.parametrize("width", [44, 57, 100])
@pytest.mark.parametrize("show_locals", [False, True])
def test_a_box_drawn_by_rich(width, show_locals):
    console = Console(file=io.StringIO(), width=width)
    with pytest.raises(ValueError, match="nothing") as caught:
        fail()
    console.print(Traceback.from_exception(caught.type, caught.value, caught.tb, show_locals=show_locals))
    found = parse(console.file.getvalue()).traceback.split("\n")
    real = "".join(traceback.format_exception(caught.value)).splitlines()
    assert [line for line in found if line[:4] != "    "] == [line for line in real if line[:4] != "    "]


def test_an_exception_group_is_kept_whole():
    with pytest.raises(ValueError, match="nothing") as inner:
        fail()
    with pytest.raises(ExceptionGroup) as group:
        raise ExceptionGroup("tasks", [inner.value])
    text = "".join(traceback.format_exception(group.value)).rstrip()
    assert parse(f"```\n{text}\n```").traceback == text


@pytest.mark.parametrize("template", ["```\n{}\n```", "{}\n\nAny ideas?"])
def test_a_reason_far_below_the_error_is_kept(template):
    text = PLAIN.replace("nothing to split", "Graph execution error:") + (
        "\n\nDetected at node 'add' defined at (most recent call last):\n"
        '    File "bug.py", line 3, in <module>\n      go()\n'
        "Node: 'add'\nShapes differ\n\t [[{{node add}}]]"
    )
    assert parse(template.replace("{}", text)).traceback == text


def test_the_first_is_taken_unless_the_title_names_another():
    other = PLAIN.replace("ValueError: nothing to split", "TypeError: at shutdown")
    body = f"```\n{PLAIN}\n{other}\n```"
    assert parse(body).traceback == PLAIN
    assert parse(f"# TypeError on exit\n\n{body}").traceback == other
    assert "several errors" in parse(body).notes[0]


@pytest.mark.parametrize("template", ["It says `{}` at once.", "```\nE       {}\n```", "{}"])
def test_an_error_without_frames(template):
    assert parse(template.format("ValueError: nothing to split")).traceback == "ValueError: nothing to split"


def test_quoted_source_lines_are_not_the_reporters_code():
    assert parse(CHAIN).missing == ["The report has no Python code."]


@pytest.mark.parametrize("frames", ["", "  ...\n", "...\n    raise Missing(name)\n"])
def test_a_traceback_whose_frames_were_left_out(frames):
    text = f"Traceback (most recent call last):\n{frames}gadget.Missing: no such part"
    assert parse(f"{text}\n\nThat is all.").traceback == text


def test_prose_after_a_traceback_that_was_cut_short_is_no_error():
    assert parse(PLAIN.rpartition("\n")[0] + "\n\nEnvironment:\n").traceback is None


def test_a_chain_is_followed_past_a_message_of_several_lines():
    text = CHAIN.replace("KeyError: 'a'", "KeyError: 'a'\nLINE 1: select a")
    assert parse(text).traceback == text
