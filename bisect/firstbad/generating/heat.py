"""Which values of a space have to do with what changed between two wheels."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from firstbad.model.space import Value
from firstbad.search.menu import Choice

_MOST_SHARED = 2  # a word that more values use tells none of them apart
_IN_PATH, _IN_CHANGE, _IN_FILE = 10.0, 5.0, 1.0


def heat_of(choices: Mapping[Choice, Sequence[Value]], changed: Mapping[str, tuple[str, str]]) -> dict[Choice, float]:
    """By the words that a value's code shares with a changed file. Each file has the same heat to give out."""
    words = {choice: _words_of(variants) for choice, variants in choices.items()}
    users = Counter(word for each in words.values() for word in each)
    telling = {choice: {word for word in each if users[word] <= _MOST_SHARED} for choice, each in words.items()}
    heat: dict[Choice, float] = {}
    for path, (old, new) in changed.items():
        differing = "\n".join(set(old.splitlines()) ^ set(new.splitlines()))
        places = [(_IN_PATH, _words(path) | _words(path.replace("_", " "))), (_IN_CHANGE, _words(differing))]
        places.append((_IN_FILE, _words(new)))
        scores = {choice: sum(weight for weight, found in places if own & found) for choice, own in telling.items()}
        total = sum(scores.values())
        heat |= {choice: heat.get(choice, 0) + score / total for choice, score in scores.items() if score}
    return heat


def _words_of(variants: Sequence[Value]) -> set[str]:
    """Its name, and those in its code that are keywords or too particular to be plain English."""
    code = " ".join(text for value in variants for text in value.code.values())
    return _words(" ".join([variants[0].name, *re.findall(r"\b(?:\w+_\w+|\w*[a-z][A-Z]\w*|\w+(?==))", code)]))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z_]\w{2,}", text.lower()))
