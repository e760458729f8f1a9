# /// script
# dependencies = ["ray[rllib]", "torch==1.4.0"]
#
# [tool.firstbad]
# range = ">=0.7.6,<=1.2.0"
# ///
"""ray-project/ray#7693: A2C's Torch loss hands a recurrent model an empty state."""

import ray
import torch
from ray.rllib.agents.a3c import A2CTrainer
from ray.rllib.agents.trainer import COMMON_CONFIG
from ray.rllib.models import ModelCatalog
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2

WIDTH = 8


class Recurrent(TorchModelV2, torch.nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        torch.nn.Module.__init__(self)
        self.core = torch.nn.GRU(obs_space.shape[0], WIDTH, batch_first=True)
        self.actor = torch.nn.Linear(WIDTH, num_outputs)
        self.critic = torch.nn.Linear(WIDTH, 1)

    def get_initial_state(self):
        return [torch.zeros(WIDTH)]

    def forward(self, input_dict, state, seq_lens):
        memory = torch.stack([torch.as_tensor(row) for row in state[0]]).reshape(1, -1, WIDTH)
        observations = input_dict["obs"].float()
        steps = observations.reshape(memory.shape[1], -1, observations.shape[-1])
        features, memory = self.core(steps, memory)
        self.features = features.reshape(-1, WIDTH)
        return self.actor(self.features), [memory.squeeze(0)]

    def value_function(self):
        return self.critic(self.features).squeeze(1)


ray.init(num_cpus=2, object_store_memory=200_000_000)
ModelCatalog.register_custom_model("recurrent", Recurrent)
config = {"num_workers": 0, "min_iter_time_s": 0, "model": {"custom_model": "recurrent"}}
config.update({"framework": "torch"} if "framework" in COMMON_CONFIG else {"use_pytorch": True})
A2CTrainer(env="CartPole-v0", config=config).train()
