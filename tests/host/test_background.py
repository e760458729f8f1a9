"""Builds that are prepared ahead of a search."""

import os
import shutil


def test_background_work_gives_way_but_keeps_a_share_of_a_busy_machine(user):
    with user.engine() as engine, engine.cache.scratch() as scratch:

        def added_niceness():
            return int(engine.tools.run_all([[shutil.which("nice")]], scratch, None)) - os.nice(0)

        assert added_niceness() == 0
        engine.activity.enter_background()
        assert 0 < added_niceness() <= 5
