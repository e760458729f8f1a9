"""The base class of everything that is written as JSON, and the hash that cache keys are made with."""

import hashlib
import json

from pydantic import BaseModel, ConfigDict


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


class Record(BaseModel):
    # Building validators on first use keeps start-up short.
    model_config = ConfigDict(defer_build=True, validate_by_name=True, serialize_by_alias=True)
