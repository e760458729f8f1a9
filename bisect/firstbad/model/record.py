"""The base of everything that is written as JSON."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    # Building validators on first use keeps start-up short.
    model_config = ConfigDict(defer_build=True, validate_by_name=True, serialize_by_alias=True)
