# /// script
# dependencies = ["tensorflow"]
#
# [tool.firstbad]
# range = ">=2.20,<=2.21.0"
# nightlies = true
# python = "3.11"
# ///
"""A dtype that first appeared in a TensorFlow nightly."""

import tensorflow as tf

assert tf.dtypes.experimental.float4_e2m1fn.is_floating
