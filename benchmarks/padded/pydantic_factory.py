# /// script
# dependencies = ["pydantic"]
#
# [tool.firstbad]
# good = "1.5.1"
# bad = "1.6"
# ///
import enum
from datetime import date
from typing import Dict, List, Optional

from pydantic import BaseModel, Field, validator


class Size(enum.Enum):
    SMALL = "s"
    LARGE = "l"


class Basket(BaseModel):
    owner: str = Field("nobody", max_length=20)
    size: Size = Size.SMALL
    bought: Optional[date] = None
    counts: List[int] = Field(default_factory=list, description="How many of each")
    prices: Dict[str, float] = {}

    class Config:
        anystr_strip_whitespace = True
        validate_assignment = True

    @validator("owner")
    def capitalised(cls, value):
        return value.title()


empty = Basket()
print(empty.json())
basket = Basket(owner=" ann ", size="l", bought="2020-07-01", counts=["4", "7"], prices={"tea": "2.5"})
print(basket.dict(exclude={"prices"}))
assert basket.counts == [4, 7]
