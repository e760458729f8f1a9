"""Twenty small RLlib training scripts, each run cold and warm. The warm time takes in the start of its server.

Half of them start Ray. None has rollout workers, which would make their own imports.
"""

import itertools
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from _common import show

import firstbad
from firstbad.engine.request import open_request
from firstbad.repro.syntax import early_imports

RAY = "2.7.2"
SCRIPT = """\
# /// script
# dependencies = ["ray[rllib]", "tensorflow", "tensorflow-probability"]
# ///
import ray
from ray.rllib.algorithms import a2c, dqn, pg, ppo, simple_q

{start}
config = (
    {config}
    .environment("{env}", disable_env_checking=True)
    .framework("{framework}")
    .rollouts(num_rollout_workers=0, rollout_fragment_length=32)
    .reporting(min_time_s_per_iteration=0, min_sample_timesteps_per_iteration=32)
    .training(train_batch_size=32, model={{"fcnet_hiddens": [8]}})
)
print(config.build().train()["timesteps_total"])
"""
CONFIGS = [
    "ppo.PPOConfig().rl_module(_enable_rl_module_api=False)"
    ".training(sgd_minibatch_size=32, num_sgd_iter=1, _enable_learner_api=False)",
    "pg.PGConfig()",
    "a2c.A2CConfig()",
    "dqn.DQNConfig().training(num_steps_sampled_before_learning_starts=0)",
    "simple_q.SimpleQConfig().training(num_steps_sampled_before_learning_starts=0)",
]


def main() -> None:
    choices = itertools.product(CONFIGS, [("CartPole-v1", ""), ("Acrobot-v1", "ray.init()")], ["tf", "tf2"])
    texts = [
        SCRIPT.format(config=config, env=env, framework=framework, start=start)
        for config, (env, start), framework in choices
    ]
    with (
        tempfile.TemporaryDirectory() as folder,
        open_request(firstbad.Options(fresh=True, timeout=60), None) as request,
    ):
        Path(folder, "train.py").write_text(texts[1])
        repro = request.loader.load(Path(folder, "train.py"))
        first = request.runner.run(repro.spec(request.planner(repro).cell(request.finder("ray").find(RAY))))
        scripts = [replace(repro.script, text=text) for text in texts]
        rows, outcomes = [], {}
        for name, imports in (("Warm", early_imports(texts[0])), ("Cold", ())):
            started = time.monotonic()
            runs = [
                request.runner.run_and_forget(replace(first.spec, script=each, warm=imports, may_repair=False)).kept
                for each in scripts
            ]
            rows.append([name, f"{time.monotonic() - started:.0f}", sum(run.passed for run in runs)])
            outcomes[name] = [(str(run.outcome), run.outcome.stdout) for run in runs]
    show(rows, "Runs", "Seconds", "Passes")
    same = sum(cold == warm for cold, warm in zip(outcomes["Cold"], outcomes["Warm"], strict=True))
    print(f"{same} of {len(texts)} have the same outcome and output.")


if __name__ == "__main__":
    main()
