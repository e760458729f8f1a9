"""Changes a setting in one of the package's examples, as a report says to."""

import libcst as cst
from libcst import matchers as m

_CONFIG = m.Name("config")


def with_setting(code: str, key: str, value: str) -> str | None:
    """Set a key in the code's `config` dict. Return None unless there is exactly one such dict."""
    try:
        module = cst.parse_module(code)
    except cst.ParserSyntaxError:
        return None
    holder = m.Arg(m.Dict(), _CONFIG) | m.Assign([m.AssignTarget(_CONFIG)], m.Dict()) | _entry("config", m.Dict())
    holders = m.findall(module, holder)
    if len(holders) != 1:
        return None
    [config] = (child for child in holders[0].children if isinstance(child, cst.Dict))
    others = [each for each in config.elements if not m.matches(each, _entry(key, m.DoNotCare()))]
    comma = others[0].comma if len(others) > 1 else cst.MaybeSentinel.DEFAULT  # to copy its whitespace
    added = cst.DictElement(cst.SimpleString(f'"{key}"'), cst.parse_expression(value), comma)
    return cst.ensure_type(module.with_deep_changes(config, elements=[added, *others]), cst.Module).code


def _entry(key: str, value: m.Dict | m.DoNotCareSentinel) -> m.DictElement:
    return m.DictElement(m.SimpleString(f'"{key}"') | m.SimpleString(f"'{key}'"), value)
