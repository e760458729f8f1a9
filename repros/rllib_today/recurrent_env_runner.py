# /// script
# requires-python = ">=3.12"
# dependencies = ["ray[rllib]", "torch"]
# ///
"""A recurrent module trains on samples from a remote env runner."""

from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig

config = (
    PPOConfig()
    .environment("CartPole-v1")
    .env_runners(num_env_runners=1)
    .rl_module(model_config=DefaultModelConfig(use_lstm=True, lstm_cell_size=8, max_seq_len=8, fcnet_hiddens=[8]))
    .training(train_batch_size_per_learner=128, minibatch_size=64, num_epochs=1)
)
result = config.build_algo().train()

assert result["num_env_steps_sampled_lifetime"] >= 128, "the env runner sampled too little"
