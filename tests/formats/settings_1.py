# /// script
# requires-python = ">=3.7"
# dependencies = ["demo"]
#
# [tool.firstbad]
# format = 1
# package = "demo"
# range = ">=1,<2"
# pre = true
# nightlies = true
# good = "1.0"
# bad = "1.1"
# reported = "1.1"
# expect = "melted"
# any-failure = true
# with = ["helper"]
# without = ["torch"]
# python = "3.10"
# prefer-python = "3.9"
# as-of = 2024-03-01
# repair = false
# installer = "pip"
# env = { MODE = "a" }
# args = ["-v"]
# files = ["*.json"]
# timeout = 9
# pass-after = 8
# seed = 7
# watch = ["loss"]
# rtol = 0.1
# atol = 0.2
# axes = { demo = ["1.0"], "env.MODE" = ["a", "b"] }
# cover = "pairwise"
# flaky = true
# confidence = 0.9
# budget = 50
# metric = "time"
# ///
import demo

demo.work()
