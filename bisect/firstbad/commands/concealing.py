"""Keeps a token in an index's path out of the three things that leave a command: events, errors and the finding."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

from firstbad.host.addresses import Indexes
from firstbad.model.errors import FirstbadError
from firstbad.model.events import Event, Listener
from firstbad.model.findings import Finding
from firstbad.model.redaction import mask_tokens

F = TypeVar("F", bound=Finding)


@contextmanager
def concealing(indexes: Indexes, listener: Listener | None) -> Iterator[Listener]:
    def tell(event: Event) -> None:
        if listener:
            listener(replace(event, text=mask_tokens(event.text, indexes.urls)))

    try:
        yield tell
    except FirstbadError as error:
        error.message, error.hint = (mask_tokens(text, indexes.urls) for text in (error.message, error.hint))
        raise


def concealed(finding: F, indexes: Indexes) -> F:
    text = finding.model_dump_json()
    masked = mask_tokens(text, indexes.urls)
    return finding if masked == text else finding.model_validate_json(masked)
