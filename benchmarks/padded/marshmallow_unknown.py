# /// script
# dependencies = ["marshmallow"]
#
# [tool.firstbad]
# good = "2.21.0"
# bad = "3.0.0"
# ///
from marshmallow import Schema, fields, post_load, validate


class Address(Schema):
    city = fields.Str(required=True)
    code = fields.Str(validate=validate.Length(min=3, max=8))


class User(Schema):
    name = fields.Str(required=True)
    age = fields.Int(validate=validate.Range(min=0))
    email = fields.Email()
    address = fields.Nested(Address)

    class Meta:
        ordered = True

    @post_load
    def tidy(self, data, **options):
        data["name"] = data["name"].title()
        return data


records = [
    {"name": "ann", "age": 31, "address": {"city": "Leeds", "code": "LS1"}},
    {"name": "bob", "email": "bob@example.org", "nickname": "b"},
]
schema = User()
for record in records:
    loaded = schema.load(record)
    print(loaded)
