# /// script
# dependencies = ["marshmallow"]
#
# [tool.firstbad]
# range = ">=2.15.0,<=3.26.1"
# ///
"""An unknown field became an error."""

from marshmallow import Schema, fields


class User(Schema):
    name = fields.Str()


User().load({"name": "a", "extra": 1})
