# /// script
# dependencies = ["attrs"]
#
# [tool.firstbad]
# good = "19.1.0"
# bad = "19.2.0"
# ///
import json

import attr


def positive(instance, attribute, value):
    if value <= 0:
        raise ValueError(f"{attribute.name} must be positive")


@attr.s(frozen=True)
class Address:
    street = attr.ib(default="")
    city = attr.ib(default="", repr=False)


@attr.s(slots=True, repr=True)
class Order:
    item = attr.ib(validator=attr.validators.instance_of(str))
    amount = attr.ib(convert=int, validator=positive, metadata={"unit": "pieces"})
    address = attr.ib(default=attr.Factory(Address))

    def total(self, price):
        return self.amount * price


orders = [Order("nail", "100"), Order("hammer", "1", Address("High Street"))]
for order in orders:
    print(json.dumps(attr.asdict(order), indent=2, sort_keys=True))
print("total", sum(order.total(3) for order in orders))
