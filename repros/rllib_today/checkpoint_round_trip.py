# /// script
# requires-python = ">=3.12"
# dependencies = ["ray[rllib]", "torch"]
# ///
"""A module restored from an algorithm's checkpoint gives the same logits."""

import tempfile
from pathlib import Path

import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module import RLModule

algorithm = PPOConfig().environment("CartPole-v1").env_runners(num_env_runners=0).build_algo()
checkpoint = Path(algorithm.save_to_path(tempfile.mkdtemp()))
restored = RLModule.from_checkpoint(checkpoint / "learner_group" / "learner" / "rl_module" / "default_policy")

batch = {"obs": torch.linspace(-1, 1, 8).reshape(2, 4)}
logits = [module.forward_inference(batch)["action_dist_inputs"] for module in (algorithm.get_module(), restored)]
assert torch.equal(*logits), "the restored module acts differently"
