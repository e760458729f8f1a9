"""One value, printed in two ways."""

import pytest

from firstbad.judging import printing


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("array([ 1.,  2.])", "array([1., 2.])"),
        ("np.float64(1.5)", "1.5"),
        ("{'a': 1, 'b': 2}", "{u'b': 2, u'a': 1}"),
        ("{(1, 2), (0, 1)}", "{(0, 1), (1, 2)}"),
        ("<a.b.Box object at 0x00007f1234ab>", "<a._c.Box object at 0x7fffffff12>"),
        ("2*x*y + f(a + b)", "f(b + a) + y*2*x"),
        ("-0.5*x**2 + 1.5*y", "1.5*y - 0.5*x**2"),
        ("-x*y/2 + z - 1", "z-1-y*x/2"),
        ("a - f(b) - 2*c", "-2*c - f(b) + a"),
        ("-(a + b) + c", "c - (b + a)"),
        ("EmptySet()", "EmptySet"),
        ("0.30000000000000004", "0.300000000000000"),
    ],
)
def test_mere_printing_is_seen_through(one, other):
    assert printing.normalise_value(one) == printing.normalise_value(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("(1,)", "(1)"),
        ("[1, 2]", "[2, 1]"),
        ("1.0", "1"),
        ("2016-03-01 10:00:00", "2016-01-03 10:00:00"),
        ("/home/a", "/home/b"),
        ("b'a'", "'a'"),
        ("1.000001", "1.0"),
        ("a/1/c", "a/(1/c)"),
        ("a - b", "b - a"),
        ("a - b + c", "a - (b + c)"),
        ("(-a)**2 + b", "b - a**2"),
        ("-a//2 + b", "b - a//2"),
        ("a + -b", "a - b"),
        ("2016-11-12", "2016-12-11"),
        ("top-left-box", "top-box-left"),
    ],
)
def test_other_values_differ(one, other):
    assert printing.normalise_value(one) != printing.normalise_value(other)


def test_spaces_count_where_they_are_the_bug():
    form = printing.choose_normaliser(["1.0MB"], ["1.0 MB"], order_counts=False)
    assert [printing.matches_quote("1.0 MB", each, form) for each in ("1.0MB", "1.0 MB\n")] == [False, True]


@pytest.mark.parametrize(
    ("quote", "output", "is_quoted"),
    [
        ("1.0 MB", "'1.0 MB'", True),
        ("SELECT ... FROM boxes", "SELECT a, b FROM boxes", True),
        ("SELECT ... FROM boxes", "SELECT a, b FROM gears", False),
        ("...", "anything", False),
        ("", "", False),
        ("99", "999", False),
    ],
)
def test_quotes(quote, output, is_quoted):
    assert printing.matches_quote(quote, output) is is_quoted
