"""Two sides of a diff, run often enough to tell a difference from noise."""

from collections.abc import Sequence

from firstbad.inquiry.question import Question
from firstbad.inquiry.tester import Tester
from firstbad.judging.outputs import Comparer
from firstbad.model.experiment import Experiment, Trial
from firstbad.model.findings import Difference


class Comparison:
    def __init__(
        self, experiments: Sequence[Experiment], question: Question, tester: Tester, comparer: Comparer
    ) -> None:
        self._experiments = experiments
        self._question = question
        self._tester = tester
        self._comparer = comparer

    def run_sides(self) -> tuple[Trial, Trial]:
        left, right = (self._tester.test(each, self._question) for each in self._experiments)
        if right.outcome is not left.outcome or not left.outcome.ran:
            return left, right
        # The sides came to one job. A run is no evidence of being the same as itself, so there is a second.
        if right is not left:
            self._tester.ledger.withdraw(right)
        return left, self._tester.again(right, "test")

    def learn_noise(self, left: Trial) -> Trial:
        """Run the baseline again, and set aside what differs. Gives that trial."""
        again = self._tester.again(left)
        self._comparer.learn(left.outcome, again.outcome)
        return again

    def differences(self, left: Trial, right: Trial, quick: bool) -> list[Difference]:
        """Coarse noise, such as a rounded timing, can agree in two runs by chance; so look once more."""
        found = self._between(left, right)
        if not found or found[0].name in ("outcome", "signature") or quick:
            return found
        right_again = self._tester.again(right)
        self.learn_noise(left)
        self._comparer.learn_while_in_doubt(left.outcome, [right.outcome], lambda: self._tester.again(left).outcome)
        lasting = {each.name for each in self._between(left, right_again)}
        passing = {each.name for each in found} - lasting
        self._comparer.distrust(passing & {*left.outcome.values, *right.outcome.values})
        return [each for each in self._between(left, right) if each.name in lasting]

    def _between(self, left: Trial, right: Trial) -> list[Difference]:
        return list(self._comparer.everything(left.outcome, right.outcome))
