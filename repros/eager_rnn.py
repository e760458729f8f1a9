# /// script
# dependencies = ["ray[rllib]", "tensorflow"]
#
# [tool.firstbad]
# range = ">=0.7.5,<=0.8.5"
# ///
"""RLlib's Keras RNN example fails in eager mode under Tune (reported on Ray 0.7.6)."""

import ray
from ray import tune
from ray.rllib.models import ModelCatalog

try:
    from ray.rllib.examples.custom_keras_rnn_model import MyKerasRNN as Model
except ImportError:
    from ray.rllib.examples.models.rnn_model import RNNModel as Model

ray.init(num_cpus=2, object_store_memory=200_000_000)
ModelCatalog.register_custom_model("rnn", Model)
tune.run(
    "PPO",
    stop={"training_iteration": 1},
    config={
        "env": "CartPole-v0",
        "eager": True,
        "num_workers": 0,
        "train_batch_size": 200,
        "num_sgd_iter": 1,
        "model": {"custom_model": "rnn", "max_seq_len": 20},
    },
)
