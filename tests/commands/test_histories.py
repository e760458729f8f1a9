"""A few of the histories of `benchmarks/generated.py`."""

import pytest

from audit import audit
from histories import publish


@pytest.mark.parametrize("seeds", [range(2), pytest.param(range(2, 6), marks=pytest.mark.long)])
def test_no_claim_about_a_generated_history_is_false(user, index, seeds):
    audits = [audit(user, history) for history in publish(index, seeds)]
    assert [each for each in audits if each.false_claims] == []
    assert [each for each in audits if not each.is_exact and "time_limit" not in each.kind] == []
