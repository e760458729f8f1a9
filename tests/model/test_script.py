"""A changed script leads back to what the user wrote."""

from firstbad.model.script import Script

WRITTEN = Script("r.py", "import demo\nx = demo.old()\nprint(x)")


def test_a_script_as_written_is_its_own_map():
    assert WRITTEN.original_line(3) == 3


def test_added_lines_have_no_number_and_replaced_ones_keep_theirs():
    ported = WRITTEN.with_text("import os\nimport demo\nx = demo.new()\nprint(x)")
    assert [ported.original_line(number) for number in range(1, 6)] == [0, 1, 2, 3, 0]


def test_a_second_rewriting_still_leads_to_the_first_text():
    shrunk = WRITTEN.with_text("import os\n" + WRITTEN.text).with_text("import demo\nprint(x)")
    assert shrunk.original_lines == (1, 3)
