"""A few of the histories of `benchmarks/generated.py`."""

from audit import audit
from histories import publish


def test_no_claim_about_a_generated_history_is_false(user, index):
    audits = [audit(user, history) for history in publish(index, range(6))]
    assert [each for each in audits if each.false_claims or not each.is_exact] == []
