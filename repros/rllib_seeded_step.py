# /// script
# dependencies = ["ray[rllib]", "tensorflow", "tensorflow-probability"]
#
# [tool.firstbad]
# watch = ["result", "weights"]
# ///
"""One seeded PPO step. Against itself, `firstbad diff` must find nothing in RLlib's whole result dict."""

from ray.rllib.algorithms.ppo import PPOConfig

config = (
    PPOConfig()
    .environment("CartPole-v1", disable_env_checking=True)
    .framework("tf2")
    .rollouts(num_rollout_workers=0)
    .training(train_batch_size=64, sgd_minibatch_size=32, num_sgd_iter=1, model={"fcnet_hiddens": [8]})
    .debugging(seed=0)
)
algorithm = config.build()
result = algorithm.train()
weights = algorithm.get_policy().get_weights()
