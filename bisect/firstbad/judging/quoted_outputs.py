"""Looks in a bug report's passages for what each statement of a run printed."""

import re
from collections.abc import Sequence

from firstbad.judging import printing
from firstbad.judging.quoted_errors import shown_error
from firstbad.judging.symptoms import WrongStatement
from firstbad.model.options import Role, Symptom
from firstbad.model.outcome import Outcome, StatementOutput

_MOST_STATEMENTS = 40
_CHECKS = ("close(", "equal(", " == ")


class QuotedOutputs:
    """The passages of a report that may show an output."""

    def __init__(self, symptoms: Sequence[Symptom]) -> None:
        self._quotes = [each for each in symptoms if each.kind in ("output", "text", "title") and each.seen]
        self._outputs = [each for each in self._quotes if each.kind == "output" and not shown_error(each.seen)]
        self._spaces_count = any(each.spaces_count for each in symptoms)
        self._order_counts = any(each.order_counts for each in symptoms)
        expects_an_error = any(each.role == "expected" and shown_error(each.seen) for each in self._quotes)
        self._should_raise = expects_an_error or any(each.should_raise for each in symptoms)
        self._should_agree = any(each.kind == "disagreement" for each in symptoms)

    @property
    def has_an_output(self) -> bool:
        return any(each.role != "right" for each in self._outputs)

    @property
    def has_a_wrong_output(self) -> bool:
        return any(each.role == "wrong" for each in self._outputs)

    @property
    def may_be_the_bug_beside_an_error(self) -> bool:
        """Whether an output is called wrong, or is a session's last. Those before an error only led up to it."""
        in_sessions = [each for each in self._quotes if each.statement and each.kind == "output"]
        return self.has_a_wrong_output or any(
            each.role == "shown" and each in self._outputs for each in in_sessions[-1:]
        )

    def expected_in_place_of_an_error(self) -> str:
        values = (each.seen for each in self._outputs if each.role == "expected")
        return next((each for each in values if not printing.has_words(each)), "")

    def complained_of(self, outcome: Outcome) -> tuple[list[WrongStatement], bool]:
        """Return the statements whose output the report complains of, and whether the run did all that it shows.

        Where the report calls some outputs wrong, the others are controls. So is one that it also shows as expected.
        """
        found = [(each, quote) for each in _outputs_in(outcome) if (quote := self._complaint_about(each))]
        wrong = [(each, quote) for each, quote in found if quote.role == "wrong"]
        missed = [each for each in self._outputs if each.role in ("wrong", "shown") and _is_missed(each, outcome)]
        if not wrong and any(each.role == "wrong" and each.statement for each in missed):
            return [], False
        statements = [self._follow(each, quote.seen) for each, quote in wrong or found]
        if statements:  # an output that is expected of another statement may be what the report is after
            followed = [each.printed for each in statements]
            others = (self._follow(each, "") for each in _outputs_in(outcome) if each not in followed)
            statements[:0] = [each for each in others if each.lacks_its_expected_output]
        is_about_the_run = (each.statement or each.role == "wrong" or "\n" in each.seen for each in missed)
        return statements, not any(is_about_the_run)

    def wants_something_else(self, statements: Sequence[WrongStatement], outcome: Outcome) -> bool:
        """Whether the report says what these statements should do, and the run does not do that anywhere."""
        expected = (quote for each in statements for quote in each.expected if quote.kind == "output")
        return self._should_raise or any(each.statement or _is_missed(each, outcome) for each in expected)

    def unexpected(self, outcome: Outcome) -> list[WrongStatement]:
        """Return the statements that do not print what is expected of them, if the report shows no wrong output."""
        shown = (each for each in self._outputs if each.role in ("wrong", "shown"))
        if any(not each.statement or _is_missed(each, outcome) for each in shown):
            return []
        statements = [self._follow(each, "") for each in _outputs_in(outcome)]
        wanting = [each for each in statements if any(quote.kind == "output" for quote in each.expected)]
        if any(
            each.is_as_expected(each.printed.text) for each in wanting if len(wanting) == 1 or each.is_last(outcome)
        ):
            return []
        return [each for each in wanting if not each.is_as_expected(each.printed.text)]

    def steady(self, outcome: Outcome, again: Outcome) -> list[WrongStatement]:
        statements = [self._follow(each, "") for each in _outputs_in(outcome) if self._role_of(each) != "right"]
        return [each for each in statements if each.output_in(again) is not None and not each.has_changed_in(again)]

    @property
    def expects_an_output(self) -> bool:
        """Whether the report gives a wrong output and a right one, so that any third is neither."""
        roles = {each.role for each in self._outputs}
        return "expected" in roles and bool(roles & {"wrong", "shown"})

    def is_expected_in(self, outcome: Outcome) -> bool:
        expected = (each for each in self._outputs if each.role == "expected")
        return any(printing.likeness(quote, each.text) for quote in expected for each in outcome.printed)

    def _quotes_about(self, printed: StatementOutput) -> list[Symptom]:
        return [each for each in self._quotes if each.statement in ("", printed.statement)]

    def _best_quotes(self, printed: StatementOutput) -> list[Symptom]:
        """Return the passages that show this output best. One beside its statement beats one elsewhere."""
        normalise = self._normaliser(printed)
        quotes = self._quotes_about(printed)
        scores = [(printing.likeness(each, printed.text, normalise), bool(each.statement)) for each in quotes]
        best = max(scores, default=(0, False))
        return [each for each, score in zip(quotes, scores, strict=True) if score == best and best[0]]

    def _role_of(self, printed: StatementOutput) -> Role | None:
        roles = {each.role for each in self._best_quotes(printed)}
        order: list[Role] = ["right", "expected", "wrong", "shown"]
        return next((role for role in order if role in roles), None)

    def _complaint_about(self, printed: StatementOutput) -> Symptom | None:
        role = self._role_of(printed)
        quotes = self._best_quotes(printed) if role in ("wrong", "shown") else []
        return next((each for each in quotes if each.role == role), None)

    def _expected_of(self, printed: StatementOutput) -> list[Symptom]:
        expected = [each for each in self._quotes_about(printed) if each.role == "expected"]
        if self._should_agree and printed.text.split()[-1] == "False" and any(map(printed.statement.count, _CHECKS)):
            expected.append(Symptom(kind="output", seen="True", role="expected", statement=printed.statement))
        return [each for each in expected if each.statement] or expected

    def _normaliser(self, printed: StatementOutput) -> printing.Normaliser:
        """Choose what counts as the same output. The bug may be in the very spaces or order that usually do not."""
        expected = [each.seen for each in self._expected_of(printed) if each.kind == "output"]
        wrong = [each.seen for each in self._outputs if each.role in ("wrong", "shown")]
        if self._spaces_count and not expected:
            return printing.normalise_keeping_spaces
        return printing.choose_normaliser(wrong, expected, self._order_counts)

    def _follow(self, printed: StatementOutput, quote: str) -> WrongStatement:
        expected = self._expected_of(printed)
        quote = quote or next((each.seen for each in expected), "")
        return WrongStatement(printed, quote, tuple(expected), self._should_raise, self._normaliser(printed))


def _outputs_in(outcome: Outcome) -> list[StatementOutput]:
    printed = [each for each in outcome.printed if each.text.strip() and not _is_a_version(each, outcome)]
    return printed[-_MOST_STATEMENTS:]


def _is_a_version(printed: StatementOutput, outcome: Outcome) -> bool:
    """Whether a statement prints the version of an installed package. Such output changes with every release."""
    numbers = (word for word in re.findall(r"\d[\w.]*\w", printed.text) if word.count(".") > 1)
    return _asks_for_a_version(printed.statement) or any(each in outcome.versions.values() for each in numbers)


def _asks_for_a_version(statement: str) -> bool:
    return any(word in statement for word in ("__version__", "show_versions", "sys.version", "get_version"))


def _is_missed(quote: Symptom, outcome: Outcome) -> bool:
    """Whether the report shows an output that the run did not print, of code that is in its script."""
    if quote.statement:
        printed = [each.text for each in outcome.printed if each.statement == quote.statement]
        is_shown = any(printing.likeness(quote, each) for each in printed)
        return (bool(printed) or outcome.failed) and not is_shown and not _asks_for_a_version(quote.statement)
    lines = [line for line in quote.seen.splitlines() if line.strip() and not re.search(r"\d\.\d+\.\d", line)]
    return not printing.has_value(outcome.stdout, quote.seen) and not all(
        printing.has_value(outcome.stdout, line) for line in lines[:_MOST_STATEMENTS]
    )
