# /// script
# dependencies = ["ray[rllib]", "tensorflow"]
#
# [tool.firstbad]
# range = ">=0.7.6,<=2.0.0"
# bad = "0.8.4"
# ///
"""ray-project/ray#7924: with masked actions and entropy_coeff above 1, A2C's weights turn NaN."""

import os

import numpy as np
import ray
from ray.rllib.agents.a3c import A2CTrainer
from ray.rllib.models import ModelCatalog

try:
    from ray.rllib.models.tf.fcnet_v2 import FullyConnectedNetwork
except ImportError:
    from ray.rllib.models.tf.fcnet import FullyConnectedNetwork

FORBID_SECOND_ACTION = np.array([0, np.finfo(np.float32).min], np.float32)


class Masked(FullyConnectedNetwork):
    def forward(self, input_dict, state, seq_lens):
        logits, state = super().forward(input_dict, state, seq_lens)
        return logits + FORBID_SECOND_ACTION, state


def weights(trainer):
    found = trainer.get_policy().get_weights()
    parts = found.values() if isinstance(found, dict) else found
    return np.concatenate([np.ravel(part) for part in parts])


ray.init(num_cpus=2, object_store_memory=200_000_000)
ModelCatalog.register_custom_model("masked", Masked)
trainer = A2CTrainer(
    env="CartPole-v0",
    config={
        "num_workers": 0,
        "min_iter_time_s": 0,
        "entropy_coeff": float(os.environ.get("ENTROPY_COEFF", "2")),
        "model": {"custom_model": "masked", "fcnet_hiddens": [8]},
    },
)
before = weights(trainer)
for _ in range(3):
    trainer.train()
moved = int((weights(trainer) != before).sum())
print("weights moved:", moved, "of", before.size)
if os.environ.get("MUST_LEARN"):  # a release can stop crashing, and still learn nothing
    assert moved, "training moved no weight"
