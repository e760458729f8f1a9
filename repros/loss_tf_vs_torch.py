# /// script
# dependencies = ["numpy"]
#
# [tool.firstbad]
# watch = ["loss", "gradient"]
# as-of = "2022-10-01"
# python = "3.10"
# ///
"""PPO's clipped loss and its gradient, under whichever of TensorFlow and Torch is installed.

firstbad diff repros/loss_tf_vs_torch.py tensorflow=era torch=era
firstbad diff repros/loss_tf_vs_torch.py tensorflow=era torch=era,env.CLIP=0.21
"""

import importlib.util
import os

import numpy as np

CLIP = float(os.environ.get("CLIP", "0.2"))
draw = np.random.RandomState(0)
observations = draw.normal(size=(32, 4)).astype("float32")
start = draw.normal(size=(4, 3)).astype("float32")
chosen = np.eye(3, dtype="float32")[draw.randint(3, size=32)]
old_log_probability = np.log(draw.uniform(0.2, 0.5, size=32)).astype("float32")
advantage = draw.normal(size=32).astype("float32")


def with_tensorflow():
    import tensorflow as tf

    weights = tf.Variable(start)
    with tf.GradientTape() as tape:
        log_probability = tf.reduce_sum(tf.nn.log_softmax(observations @ weights) * chosen, axis=1)
        ratio = tf.exp(log_probability - old_log_probability)
        loss = -tf.reduce_mean(tf.minimum(ratio * advantage, tf.clip_by_value(ratio, 1 - CLIP, 1 + CLIP) * advantage))
    return loss, tape.gradient(loss, weights)


def with_torch():
    import torch

    weights, gain = torch.tensor(start, requires_grad=True), torch.tensor(advantage)
    log_probability = (torch.log_softmax(torch.tensor(observations) @ weights, 1) * torch.tensor(chosen)).sum(1)
    ratio = torch.exp(log_probability - torch.tensor(old_log_probability))
    loss = -torch.min(ratio * gain, ratio.clamp(1 - CLIP, 1 + CLIP) * gain).mean()
    loss.backward()
    return loss, weights.grad


loss, gradient = with_torch() if importlib.util.find_spec("torch") else with_tensorflow()
