import random
from xml.etree import ElementTree

import firstbad
from firstbad.cli.progress import PlainLines
from firstbad.cost import CostMeter
from firstbad.model.events import Event
from users import BAD, CALL, GOOD, report_of


def test_a_finding_says_what_it_cost_in_every_format(user, index):
    files = {"demo/__init__.py": GOOD, "demo/ballast": random.Random(1).randbytes(2_000_000)}
    index.publish("demo", "1.0", files=files)
    first, stored = (firstbad.run(user.script(CALL), "1.0", user.options()) for _ in range(2))
    cost, stages = first.cost, first.cost.stages
    assert 2_000_000 < cost.downloaded_bytes < 2_100_000
    assert min(stages.resolve, stages.install, stages.run) > 0
    assert stages.resolve + stages.install + stages.run <= cost.seconds
    assert (stored.cost.downloaded_bytes < 10_000, stored.cost.stages.install, stored.cost.stages.run) == (True, 0, 0)
    assert set(first.model_dump()["cost"]) == {"seconds", "downloaded_bytes", "stages"}
    assert all("2.0 MB" in firstbad.render(first, format) for format in ("text", "markdown", "html"))
    junit = ElementTree.fromstring(firstbad.render(first, "junit"))
    assert junit.find(".//property[@name='cost.downloaded_bytes']").get("value") == str(cost.downloaded_bytes)


def test_a_triage_adds_up_the_cost_of_its_steps(user, index):
    index.history("demo", [GOOD, BAD])
    (user.folder / "bug.md").write_text(report_of())
    cost = firstbad.triage(["bug.md"], user.options(package="demo", quick=True)).cost
    assert cost.downloaded_bytes > sum(len(each.data) for each in index.projects["demo"])
    assert 0 < cost.stages.run < cost.seconds


def test_a_moment_counts_for_one_stage_only():
    meter = CostMeter()
    with meter.timing("run"), meter.timing("install"):
        sum(range(10**6))
    assert meter.so_far().stages.install == 0 < meter.so_far().stages.run


def test_plain_progress_names_large_downloads_now_and_then(capsys):
    show = PlainLines()
    for megabytes in (0, 5, 20, 100, 300):
        show(Event("stage", "installing", "torch 2.6.0", downloaded_bytes=megabytes * 10**6))
    lines = capsys.readouterr().err.splitlines()
    assert lines == [f"torch 2.6.0: installing; {size} MB downloaded so far" for size in ("20.0", "300.0")]
