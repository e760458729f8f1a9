"""The built-in profiles, and the user's on top of them."""

import pytest

from firstbad import InputError
from firstbad.profiles import load_profiles

PROFILES = load_profiles()


def test_a_profile_can_be_extended_and_added(tmp_path):
    (tmp_path / "ray.toml").write_text('[nightly]\nbucket = "http://127.0.0.1/"\n[failures]\nwrappers = ["^Mine"]')
    (tmp_path / "mine.toml").write_text('[imports]\nmod = "mine[all]"')
    profiles = load_profiles([tmp_path])
    assert profiles.get("ray").nightly.bucket == "http://127.0.0.1/"
    assert profiles.get("ray").failures.wrappers == [*PROFILES.get("ray").failures.wrappers, "^Mine"]
    assert profiles.requirement_for_module("mod.sub") == "mine[all]"
    (tmp_path / "mine.toml").write_text("improts = {}")
    with pytest.raises(InputError, match="did you mean `imports`"):
        load_profiles([tmp_path])


def test_ray_gets_the_cpus_that_a_script_asks_for():
    resources = PROFILES.get("ray").env_for("num_rollout_workers=7, num_cpus_per_worker=2")["RAY_OVERRIDE_RESOURCES"]
    assert resources == '{"CPU": 24}'
