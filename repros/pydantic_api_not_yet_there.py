# /// script
# dependencies = ["pydantic"]
#
# [tool.firstbad]
# range = ">=0.31,<=1.9.2"
# ///
"""pydantic/pydantic#1710: a field with a default_factory skips the validation of its items."""

from typing import List

from pydantic import BaseModel, Field


class Basket(BaseModel):
    counts: List[int] = Field(default_factory=list)


assert Basket().counts == []
assert Basket(counts=["4", "7"]).counts == [4, 7], "items were not converted"
