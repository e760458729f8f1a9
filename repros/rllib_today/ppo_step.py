# /// script
# requires-python = ">=3.12"
# dependencies = ["ray[rllib]", "torch"]
# ///
"""One PPO iteration on the current API stack gives a finite loss and moves the weights."""

import numpy as np
from ray.rllib.algorithms.ppo import PPOConfig

config = (
    PPOConfig()
    .environment("CartPole-v1")
    .env_runners(num_env_runners=0)
    .training(train_batch_size_per_learner=128, minibatch_size=64, num_epochs=1)
    .debugging(seed=0)
)
algorithm = config.build_algo()
before = {name: np.array(value) for name, value in algorithm.get_module().get_state().items()}
result = algorithm.train()
after = algorithm.get_module().get_state()

assert np.isfinite(result["learners"]["default_policy"]["total_loss"]), "the loss is not finite"
assert any((before[name] != after[name]).any() for name in before), "no weight moved"
