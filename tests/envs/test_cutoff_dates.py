"""Dependencies are resolved as the index stood on the cut-off date."""

from datetime import timedelta

from packaging.specifiers import SpecifierSet

from indexes import START
from users import BAD, CALL, GOOD, edges


def test_a_dependency_that_was_yanked_later_is_taken(user, index):
    index.publish("helper", "1.0")
    index.publish("helper", "1.1", day=1, yanked=True)
    index.publish("helper", "1.2", day=30)
    index.publish("demo", "1.0", GOOD, day=2, requires=["helper<1.2"])
    finding = user.bisect(quick=True)
    assert finding.runs[0].versions["helper"] == "1.1"
    assert any("have been yanked" in note and "helper 1.1" in note for note in finding.notes)
    assert user.run(CALL, as_of="today").versions["helper"] == "1.0"


def test_a_release_by_mistake_is_gone_once_the_numbering_goes_on_below_it(user, index):
    index.publish("helper", "9.0", yanked=True)
    index.publish("helper", "1.1", day=1)
    index.publish("demo", "1.0", GOOD, day=2, requires=["helper"])
    assert user.run(CALL).versions["helper"] == "1.1"


def test_a_release_that_pins_a_yanked_one_is_built_on_any_day(user, index):
    index.publish("helper", "1.0", yanked=True)
    index.publish("demo", "1.0", GOOD, day=2, requires=["helper==1.0"])
    assert [user.run(CALL, **day).outcome for day in ({}, {"as_of": "today"})] == ["pass", "pass"]


def test_a_file_counts_from_its_own_upload(user, index):
    index.publish("helper", "1.0", tag="py38-none-any", requires_python="==3.8.*")
    index.publish("helper", "1.0", day=40)
    with user.engine() as engine:
        days = [(START + timedelta(days=days)).date() for days in (10, 50)]
        early, late = (engine.catalogue.matching("helper", SpecifierSet(), day)[0].pythons for day in days)
    assert early == {8}
    assert 11 in late


def test_a_release_with_only_a_bzip2_sdist_is_not_tried(user, index):
    index.publish("demo", "1.0", GOOD)
    index.upload("demo", "demo-1.1.tar.bz2", b"never fetched", day=1)
    index.publish("demo", "1.2", BAD, day=2)
    finding = user.bisect(quick=True)
    assert edges(finding)[:2] == ("1.0", "1.2")
    assert not any(run.repairs for run in finding.runs)
    with user.engine() as engine:
        assert not engine.catalogue.releases("demo")[1].pythons


def publish_again(index, name="restored"):
    """Its three releases all date from long after day 0, and a fourth came later still."""
    for version, day in (("1.0", 900), ("1.1", 900), ("2.0", 900), ("1.2", 950)):
        index.publish(name, version, day=day)


TOOK_RESTORED = "took restored 1.1 from after the cut-off, as the project seems to have been uploaded again"


def test_a_dependency_that_was_uploaded_again_is_taken_and_listed(user, index):
    publish_again(index)
    index.publish("helper", "1")
    index.publish("helper", "2", day=2)
    index.publish("helper", "3", day=100)
    index.history("demo", [GOOD, BAD], requires=["restored<2", "helper"])
    finding = user.bisect()
    assert edges(finding)[:2] == ("1.0", "1.1")
    assert f"demo 1.1: {TOOK_RESTORED}" in finding.repairs
    assert {run.versions["helper"] for run in finding.runs} == {"1", "2"}
    assert "cross-check" in {run.purpose for run in finding.runs}
    assert all(run.repairs == [TOOK_RESTORED] and run.outcome != "unbuildable" for run in finding.runs)


def test_a_project_that_was_uploaded_again_does_not_hold_back_what_needs_it(user, index):
    publish_again(index)
    index.publish("helper", "1", day=-500)
    index.publish("helper", "2", requires=["restored<2"])
    index.publish("demo", "1.0", GOOD, requires=["helper"])
    run = user.run(CALL)
    assert (run.versions["helper"], run.repairs) == ("2", [TOOK_RESTORED])


def test_a_project_that_is_truly_newer_than_the_cut_off_is_not_taken_for_one_uploaded_again(user, index):
    publish_again(index, "young")
    index.publish("demo", "1.0", GOOD)
    index.publish("demo", "2.0", GOOD, day=1000, requires=["young"])
    assert user.run(CALL, "2.0", as_of="2024-03-02").outcome == "unbuildable"
    assert user.run(CALL, "1.0", as_of="2024-03-02", with_=["young"]).outcome == "unbuildable"
