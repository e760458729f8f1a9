"""The survey of RLlib's settings, on a stand-in that declares them as RLlib does."""

import json
import subprocess
import sys

from firstbad.profiles import load_profiles

FILES = {
    "ray/rllib/models.py": """
MODEL_DEFAULTS = {"attention_num_heads": 1, "use_lstm": False, "fcnet_activation": "tanh"}
""",
    "ray/rllib/core/rl_module/__init__.py": "",
    "ray/rllib/algorithms/algorithm_config.py": """
from typing import Callable, List, Optional, Union

class _NotProvided: ...
NotProvided = _NotProvided()

class AlgorithmConfig:
    def __init__(self):
        self.lr = 0.5

    def training(
        self,
        lr: Union[float, List[List[Union[int, float]]]] = NotProvided,
        lr_schedule: Optional[List[List[Union[int, float]]]] = NotProvided,
        trains: Optional[Callable[[str], bool]] = NotProvided,
        num_gpus: int = NotProvided,
        _hidden: bool = NotProvided,
    ): ...
""",
    "ray/rllib/algorithms/dqn.py": """
from ray.rllib.algorithms.algorithm_config import NotProvided

class DQNConfig:
    def __init__(self):
        self.dueling = True

    def training(self, dueling: bool = NotProvided): ...
""",
}


def test_each_setting_gets_values_of_its_own_type(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    script = load_profiles().get("ray").space.survey + "print(found)"
    found = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))
    assert [(each["factor"], each["name"], each["needs"]) for each in found] == [
        ("attention_num_heads", "2", ["attention"]),
        ("lr", "0.25", []),
        ("lr", "[[0, 0.5], [20, 0.25]]", []),
        ("lr", "[[0, 0.5], [100, 0.25]]", []),
        ("lr_schedule", "[[0, 0.001], [20, 0.0005]]", []),
        ("lr_schedule", "[[0, 0.001], [100, 0.0005]]", []),
        ("dueling", "False", ["dqn"]),
    ]
