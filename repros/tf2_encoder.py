# /// script
# dependencies = ["ray[rllib]", "tensorflow", "tensorflow-probability"]
#
# [tool.firstbad]
# range = ">=2.3.1,<=2.9.3"
# ///
"""ray-project/ray#37413: a tf2 RLModule cannot be built unless Torch is installed."""

from ray.rllib.algorithms.ppo import PPOConfig

config = (
    PPOConfig().environment("CartPole-v1", disable_env_checking=True).framework("tf2").rollouts(num_rollout_workers=0)
)
if hasattr(config, "_enable_new_api_stack"):
    config.experimental(_enable_new_api_stack=True)
else:
    config.rl_module(_enable_rl_module_api=True).training(_enable_learner_api=True)

policy = config.build().get_policy()
assert "TfRLModule" in type(policy.model).__name__, "the RLModule path was not taken"
