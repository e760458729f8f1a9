# /// script
# dependencies = ["tensorflow"]
#
# [tool.firstbad]
# range = ">=2.5.2,<=2.6.2"
# as-of = "2021-11-05"
# expect = "Another metric with the same name"
# ///
"""tensorflow/tensorflow#52937: in November 2021, a fresh TensorFlow could not load tf.keras."""

import tensorflow as tf

assert tf.keras.layers.Dense(3)(tf.ones((1, 2))).shape == (1, 3)
