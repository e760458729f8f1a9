# /// script
# dependencies = ["ray[rllib]", "tensorflow"]
# ///
"""Two PPO iterations, as one wrote them for Ray 1.13. It has no bug to show: it measures how far a port carries."""

import gym
import ray
from ray.rllib.agents import ppo
from ray.tune.registry import register_env


class Corridor(gym.Env):
    """Walk right to reach the end."""

    def __init__(self, config):
        self.length = config["length"]
        self.position = 0
        self.action_space = gym.spaces.Discrete(2)
        self.observation_space = gym.spaces.Discrete(self.length + 1)

    def reset(self):
        self.position = 0
        return self.position

    def step(self, action):
        self.position = max(0, self.position + (1 if action == 1 else -1))
        done = self.position == self.length
        return self.position, 1.0 if done else -0.1, done, {}


ray.init()
register_env("corridor", Corridor)

config = ppo.DEFAULT_CONFIG.copy()
config["env_config"] = {"length": 3}
config["num_workers"] = 0
config["train_batch_size"] = 200
config["sgd_minibatch_size"] = 50
config["num_sgd_iter"] = 2

trainer = ppo.PPOTrainer(config=config, env="corridor")
for _ in range(2):
    result = trainer.train()
    print(result["episode_reward_mean"])
assert result["timesteps_total"] >= 400
