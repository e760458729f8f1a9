"""Builds that are prepared ahead of a search."""

import os
import shutil

from firstbad.activity import thread_pool
from firstbad.engine.request import open_request


def test_background_work_gives_way_but_keeps_a_share_of_a_busy_machine(user):
    with open_request(user.options(), None) as request, request.engine.cache.scratch() as scratch:

        def added_niceness():
            return int(request.engine.tools.run_all([[shutil.which("nice")]], scratch, None)) - os.nice(0)

        assert added_niceness() == 0
        with thread_pool(1, background=True) as pool:
            assert 0 < pool.submit(added_niceness).result() <= 5
