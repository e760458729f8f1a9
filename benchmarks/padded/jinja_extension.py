# /// script
# dependencies = ["jinja2"]
#
# [tool.firstbad]
# good = "3.0.3"
# bad = "3.1.0"
# ///
import datetime

import jinja2

TEMPLATES = {
    "base.html": "<title>{% block title %}{% endblock %}</title>",
    "page.html": "{% extends 'base.html' %}{% block title %}{{ name | shout }}{% endblock %}",
}


def shout(text):
    return text.upper() + "!"


def make_environment():
    env = jinja2.Environment(
        loader=jinja2.DictLoader(TEMPLATES),
        extensions=["jinja2.ext.do", "jinja2.ext.autoescape", "jinja2.ext.loopcontrols"],
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        cache_size=50,
    )
    env.filters["shout"] = shout
    env.globals["year"] = datetime.date.today().year
    return env


def main():
    env = make_environment()
    for name in ("ann", "<bob>"):
        print(env.get_template("page.html").render(name=name))


if __name__ == "__main__":
    main()
