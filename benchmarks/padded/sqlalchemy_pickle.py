# /// script
# dependencies = ["sqlalchemy"]
#
# [tool.firstbad]
# good = "2.0.20"
# bad = "2.0.19"
# ///
import pickle

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

metadata = sa.MetaData(schema="blog")
authors = sa.Table(
    "authors",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.String(80), nullable=False, unique=True),
)
posts = sa.Table(
    "posts",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("title", sa.Text, index=True),
    sa.Column("tags", postgresql.ARRAY(sa.Text), nullable=True),
    comment="All posts",
)
print(sorted(metadata.tables))
cached = pickle.dumps(posts, protocol=4)
restored = pickle.loads(cached)
query = (
    sa.select(restored.c.title)
    .where(restored.c.tags.overlap(["news", "sport"]))
    .order_by(restored.c.id.desc())
    .limit(10)
    .offset(20)
)
print(query.compile(dialect=postgresql.dialect()))
