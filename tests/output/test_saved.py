import json
import math

import pytest

import firstbad
import sample_findings as samples
from firstbad.model.errors import InputError
from firstbad.output import saved


@pytest.fixture
def path(tmp_path):
    return tmp_path / "finding.json"


@pytest.mark.parametrize("make", samples.SAMPLES)
def test_a_finding_survives_a_round_trip(make, path):
    path.write_text(saved.dumps(make()))
    loaded = firstbad.load(path)
    assert type(loaded) is type(make())
    assert repr(loaded) == repr(make())  # by repr, as NaN is not equal to itself


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_any_encoding_that_a_shell_writes_is_read(encoding, path):
    finding = samples.poisoned(samples.drift(), "\u754c")
    path.write_text(finding.model_dump_json(indent=2), encoding=encoding, newline="\r\n")
    assert firstbad.load(path) == finding


def test_non_finite_numbers_are_strict_json_and_come_back(path):
    finding = samples.fine_bisect()
    finding.effect.high, finding.effect.p_value = math.inf, math.nan
    finding.runs[0].values = {"loss": [{"low": -math.inf}]}
    path.write_text(saved.dumps(finding))
    json.loads(path.read_text(), parse_constant=pytest.fail)
    assert repr(firstbad.load(path)) == repr(finding)


@pytest.mark.parametrize("make", samples.SAMPLES)
def test_lone_surrogates_are_spelt_out(make, path):
    path.write_text(saved.dumps(samples.poisoned(make(), "\udc80")))
    assert type(make()).model_validate_json(path.read_text()).summary.endswith(r"\udc80")


def test_unknown_keys_are_ignored(path):
    path.write_text(json.dumps(json.loads(saved.dumps(samples.drift())) | {"added_later": 1}))
    assert firstbad.load(path) == samples.drift()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "There is no finding"),
        (b"", "is not JSON"),
        (b"\x89PNG\x00\xff", "is not JSON"),
        pytest.param(b"[" * 100_000, "is not JSON", id="deep"),
        (b"[]", "is not a finding"),
        (b'{"command": "run"}', "is not a finding"),
        (b'{"schema": 1, "command": "bake"}', "command: .*bake"),
        (b'{"schema": 1, "command": "run"}', "package: Field required"),
        (b'{"schema": 2, "command": "bake"}', "has schema 2.*Upgrade"),
    ],
)
def test_a_bad_file_gets_a_cause_and_a_remedy(content, cause, path):
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match=cause) as caught:
        firstbad.load(path)
    assert caught.value.hint


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        firstbad.load(tmp_path)
