# /// script
# dependencies = ["ray[rllib]", "tensorflow"]
#
# [tool.firstbad]
# range = ">=1.7.1,<=2.3.0"
# bad = "1.13.0"
# ///
"""ray-project/ray#27909: RLlib's evaluation loop gives an attention net no initial state."""

import ray

try:
    from ray.rllib.algorithms.ppo import PPO
except ImportError:
    from ray.rllib.agents.ppo import PPOTrainer as PPO
try:
    from ray.rllib.evaluate import rollout
except ImportError:
    from ray.rllib.rollout import rollout

ray.init(num_cpus=2, object_store_memory=200_000_000, include_dashboard=False)
agent = PPO(
    env="CartPole-v1",
    config={"framework": "tf", "num_workers": 0, "model": {"use_attention": True, "fcnet_hiddens": [8]}},
)
rollout(agent, "CartPole-v1", num_steps=5)
