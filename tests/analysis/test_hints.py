"""Hints save runs, and never change an answer."""

import random

from indexes import Reply
from users import BAD, GOOD, edges

SCRIPT = "import demo\n\nassert demo.pack(3, padded=True) == 4\n"
PACK = "def pack(size, padded=False):\n    return size + {}\n"
SOUND, UNSOUND = PACK.format("padded"), PACK.format("(not padded)")


def builds_run(finding):
    return [step.build for step in finding.stages[0].steps if step.verdict]


def test_the_search_goes_straight_to_where_the_traceback_changed(user, index):
    index.history("demo", [GOOD] * 11 + [BAD] * 21)
    hinted, plain = user.bisect(quick=True), user.bisect(quick=True, hints=False)
    assert edges(hinted) == edges(plain)
    assert len(hinted.runs) < len(plain.runs)


def test_a_large_wheel_is_read_in_part(user, index):
    ballast, sent = random.Random(0).randbytes(3 * 2**19), []
    for number in range(16):
        files = {"demo/__init__.py": BAD if number > 4 else GOOD, "demo/weights.bin": ballast}
        index.publish("demo", f"1.{number}", files=files, day=number)
    index.fault = lambda path, reply: sent.append(len(reply.body) * ("1.9-" in path and reply.status == 206)) or reply
    finding = user.bisect(quick=True)
    assert (finding.first_bad, len(finding.runs)) == ("1.5", 4)  # the edge, the newest and one sample
    assert 0 < sum(sent) < len(ballast) / 10
    assert sum("1.9-" in path for path in index.downloads()) == sum(map(bool, sent))  # none asked for the whole


def test_a_short_lived_bug_is_found_where_a_keyword_of_the_script_changed(user, index):
    for number in range(40):
        index.publish("demo", f"1.0.{number}", UNSOUND if number == 13 else SOUND, day=number)
    finding = user.bisect(user.script(SCRIPT), quick=True)
    assert edges(finding) == ("1.0.12", "1.0.13", "1.0.13", "1.0.14")
    assert len(finding.runs) <= 6


def test_releases_that_lack_a_name_of_the_script_are_left_alone(user, index):
    codes = ["def pack(size):\n    return size\n"] * 24 + [SOUND] * 3 + [UNSOUND] + [SOUND] * 4
    for number, code in enumerate(codes):
        index.publish("demo", f"1.{number}", code, day=number)
    finding = user.bisect(user.script(SCRIPT), quick=True)
    assert edges(finding) == ("1.26", "1.27", "1.27", "1.28")
    assert not set(builds_run(finding)) & {f"1.{number}" for number in range(23)}


def test_a_misleading_hint_costs_runs_and_not_the_answer(user, index):
    for number in range(12):
        work = f"def work(fast):\n    x = fast + {int(number > 2)}\n    assert not LIMIT, 'over'\n"
        index.publish("demo", f"1.{number}", f"LIMIT = {int(number > 8)}\n{work}", day=number)
    assert user.bisect(user.script("import demo\ndemo.work(fast=1)\n"), quick=True).first_bad == "1.9"


def test_a_hint_that_the_index_refused_is_asked_for_next_time(user, index):
    index.history("demo", [GOOD] * 11 + [BAD] * 21)
    index.fault = lambda path, reply: Reply(403) if path.endswith("1.1-py3-none-any.whl") else reply
    assert user.bisect(quick=True).first_bad == "1.11"
    index.fault, index.requests = lambda path, reply: reply, []
    user.bisect(quick=True)
    assert "/files/demo-1.1-py3-none-any.whl" in index.downloads()
