from hypothesis import given, settings
from hypothesis import strategies as st

from firstbad.search.edges import History
from firstbad.search.sampling import all_stretches, next_sample


@settings(derandomize=True, database=None, max_examples=200, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.integers(1, 6)), max_size=14))
def test_no_stretch_holds_a_whole_series_that_is_good(earlier):
    builds = [(series, is_bad) for series, (is_bad, size) in enumerate([*earlier, (True, 1)]) for _ in range(size)]
    truth = ["bad" if is_bad else "good" for _, is_bad in builds]
    history, newest = History([None] * len(builds)), len(builds) - 1
    verdicts = {newest: "bad"}
    samples = len(earlier)  # one for each series
    while True:
        found = all_stretches(history, verdicts, newest)
        probe = found if isinstance(found, int) else next_sample([series for series, _ in builds], verdicts, found)
        samples -= not isinstance(found, int)
        if probe is None or samples < 0:
            break
        assert probe not in verdicts
        verdicts[probe] = truth[probe]
    assert {truth[index] for stretch in found for index in stretch.span()} == {"bad"}
