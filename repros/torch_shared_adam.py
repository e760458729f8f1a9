# /// script
# dependencies = ["torch"]
#
# [tool.firstbad]
# range = ">=1.11.0,<=1.12.1"
# python = "3.10"
# ///
"""philtabor/Youtube-Code-Repository#62: A3C's shared optimiser fills in Adam's state, which Adam came to refuse."""

import torch

weight = torch.nn.Parameter(torch.ones(2))
optimiser = torch.optim.Adam([weight], lr=0.1)
moments = {name: torch.zeros(2).share_memory_() for name in ("exp_avg", "exp_avg_sq")}
optimiser.state[weight].update(moments, step=0)

weight.sum().backward()
optimiser.step()
assert (weight < 1).all()
