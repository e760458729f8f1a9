# /// script
# dependencies = ["sqlalchemy"]
#
# [tool.firstbad]
# range = ">=1.4.48,<=2.0.21"
# ///
"""sqlalchemy/sqlalchemy#10213: an unpickled column loses its type's operators."""

import pickle

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

# Only builds expressions; no database or driver is involved.
posts = sa.Table("posts", sa.MetaData(), sa.Column("tags", ARRAY(sa.Text)))
restored = pickle.loads(pickle.dumps(posts))

posts.c.tags.overlap(["news"])  # works on the original
restored.c.tags.overlap(["news"])  # and should work on the copy
