# /// script
# dependencies = ["torch"]
#
# [tool.firstbad]
# range = ">=2.0.0,<=2.6.0"
# ///
"""Attention gives NaN for a row whose keys are all masked, as happens with padding."""

import torch

tokens = torch.ones(1, 1, 2, 4)
mask = torch.tensor([[True, True], [False, False]])
result = torch.nn.functional.scaled_dot_product_attention(tokens, tokens, tokens, attn_mask=mask)
assert not result.isnan().any(), "a masked row became NaN"
