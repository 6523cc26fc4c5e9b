"""The text editor, worked from the keyboard."""

import pytest
from editor_driver import PLANE
from PySide6.QtCore import QEvent
from PySide6.QtGui import QHelpEvent
from PySide6.QtWidgets import QApplication, QToolTip

from bayesdsl_gui import theme
from bayesdsl_gui.text.completion import Place, suggestions
from bayesdsl_gui.text.highlighting import roles


@pytest.fixture
def opened(launch, spec_file):
    def open_at_the_end(text):
        driver = launch(spec_file(text))
        driver.press("Ctrl+End")
        return driver

    return open_at_the_end


def test_a_whole_spec_can_be_typed_straight_through(opened):
    """Nothing that indents or completes may get in the way of someone who knows what to type."""
    driver = opened("")
    driver.type("\n".join(line.strip() for line in PLANE.split("\n")))
    driver.settle()
    assert driver.text == PLANE
    assert driver.canvas.chart


def test_completion_offers_a_family_and_then_its_parameters(opened):
    driver = opened("states sick, well\nprior uniform\n")
    driver.type("fea")
    driver.press("Tab")
    driver.type("x {\nsi")
    driver.press("Return")
    driver.type(" ~ gam")
    driver.press("Tab")
    driver.type("2, ")
    assert [each.word for each in driver.editor.completer.suggestions] == ["rate", "scale"]
    driver.press("Down", "Down", "Return")
    driver.type("3)")
    assert driver.text.endswith("feature x {\n  sick ~ gamma(shape=2, scale=3)")


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ("p", ["param", "prior"]),
        ("feature x, y {\n  a ~ normal(mean=[1, 2], ", ["sd", "var", "cov", "corr"]),
        ("feature x {\n  a ~ normal(sd=1,\n    ", ["mean"]),
        ('feature x(unit="m", ', ["column", "cost"]),
        ('test "t" {\n  expect ba', ["bayes_risk", "bayes_error"]),
        ('test "t" {\n  ', ["given", "set", "expect"]),
        ("loss {\n  a | mi", ["miss", "min"]),
        ("param mi", []),
        ("# mi", []),
        ('title "mi', []),
    ],
)
def test_suggestions_suit_the_place(before, expected):
    assert [each.word for each in suggestions(Place(before), {"miss": "param"})] == expected


def test_a_keyword_that_is_a_label_is_not_coloured():
    assert [(token.text, role) for token, role in roles("  test ~ normal(sd=1) # test")] == [
        ("normal", "function"),
        ("sd", "muted"),
        ("1", "number"),
        ("# test", "comment"),
    ]


def test_lines_are_coloured_as_they_come_into_view(opened):
    driver = opened("# above\n" * 300 + 'title "🐟" # fish')
    start, _, comment = driver.editor.document().lastBlock().layout().formats()
    assert (start.start, start.length) == (0, 5)
    assert start.format.foreground().color().name() == theme.colours().keyword
    assert (comment.start, comment.length) == (11, 6)
    assert not driver.editor.document().isUndoAvailable()


def test_an_error_is_marked_in_its_place_after_wide_characters(opened):
    driver = opened('title "🐟🐟"\nstates "🐟", b\nprior { "🐟": 0.5, bb: rest }\n')
    ((cursor, _),) = driver.editor.marked
    assert cursor.selectedText() == "bb"
    at = driver.editor.cursorRect(cursor).center()
    QApplication.sendEvent(driver.editor.viewport(), QHelpEvent(QEvent.Type.ToolTip, at, at))
    assert "unknown state" in QToolTip.text()
    QToolTip.hideText()
    driver.press("F8", "Del")
    driver.settle()
    assert not driver.window.live.error


def test_comments_and_indents_toggle_over_a_selection(opened):
    text = "loss {\n  a | 1\n\n    b | 2\n}"
    driver = opened(text)
    driver.press("Home", "Shift+Up", "Shift+Up", "Shift+Up", "Ctrl+/")
    assert driver.text == "loss {\n  # a | 1\n\n  #   b | 2\n}"
    driver.press("Ctrl+/", "Tab")
    assert driver.text == "loss {\n    a | 1\n\n      b | 2\n}"
    driver.press("Shift+Backtab")
    assert driver.text == text


def test_find_and_replace(opened):
    driver = opened("# 🐟 low, Low, below\nstates low, high\n")
    finder = driver.window.find_bar
    driver.press("Ctrl+Home", "Ctrl+H")
    driver.type("low\n")
    assert finder.count.text().strip() == "2 of 4"
    assert driver.editor.textCursor().selectedText() == "Low"
    driver.press("Tab")
    driver.type("\\1\n")
    assert driver.text.startswith("# 🐟 low, \\1, below")
    driver.click(finder.whole_words)
    driver.click(finder.replace_all_button)
    assert driver.text == "# 🐟 \\1, \\1, below\nstates \\1, high\n"
    driver.press("Esc", "Ctrl+Z")
    assert not finder.isVisible()
    assert driver.text == "# 🐟 low, \\1, below\nstates low, high\n"


def test_format_is_one_step_and_refuses_text_that_does_not_parse(opened):
    untidy = "states a,b # two\nprior   uniform\n"
    driver = opened(untidy)
    driver.press("Ctrl+Shift+F")
    driver.settle()
    assert driver.text == "states a, b  # two\nprior uniform\n"
    driver.press("Ctrl+Z")
    assert driver.text == untidy
    driver.press("Ctrl+End")
    driver.type("loss {")
    driver.press("Ctrl+Shift+F")
    driver.settle()
    assert driver.text == untidy + "loss {"
    assert driver.status


def test_cells_from_a_spreadsheet_paste_as_a_table(opened):
    driver = opened("states sick, well\nprior uniform\n")
    QApplication.clipboard().setText("\tsick\twell\r\ntreat now\t1\t2\r\nwait\t10\t0\r\n")
    driver.type("loss {\n")
    driver.press("Ctrl+V")
    driver.type("\n}")
    driver.settle()
    assert driver.text.endswith(
        "loss {\n"
        "  action \\ state | sick | well\n"
        '  "treat now"    | 1    | 2\n'
        "  wait           | 10   | 0\n"
        "}"
    )
    assert driver.window.observation.action.text() == "treat now"


def test_typing_before_a_panel_s_edit_lands_loses_neither(opened):
    driver = opened(PLANE)
    driver.window.live.set_param("pause", 0.25)
    driver.press("Ctrl+Home")
    driver.type("# first\n")
    driver.settle()
    assert driver.text == "# first\n" + PLANE.replace("pause = 0.4", "pause = 0.25")
