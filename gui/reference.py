"""The language reference, in a window of its own."""

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QKeySequence, QShortcut, QTextCursor, QTextDocument
from PySide6.QtWidgets import QLineEdit, QListWidget, QSplitter, QTextBrowser, QWidget

from . import resources
from .widgets import column, strip


class Reference(QWidget):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, Qt.WindowType.Window)
        self.setWindowTitle("Language reference")
        self.page = QTextBrowser(openLinks=False)
        self.page.document().setDocumentMargin(18)
        self.page.setMarkdown(resources.language_reference())
        self.page.anchorClicked.connect(self._follow)
        self.contents = QListWidget()
        self.contents.setObjectName("flat")
        self.contents.setSpacing(2)
        self._headings = self._style_and_index()
        self.contents.addItems(list(self._headings))
        self.contents.currentTextChanged.connect(self._go_to)
        self.search = QLineEdit(placeholderText="Find", clearButtonEnabled=True)
        self.search.returnPressed.connect(self._find)
        QShortcut(QKeySequence.StandardKey.Find, self, self.search.setFocus)
        QShortcut(QKeySequence.StandardKey.Cancel, self, self.close)
        sides = QSplitter(handleWidth=1)
        sides.addWidget(self.contents)
        sides.addWidget(self.page)
        sides.setStretchFactor(1, 1)
        sides.setSizes([200, 740])
        self.setLayout(column(strip(self.search), sides))
        self.resize(940, 660)

    def _style_and_index(self) -> dict[str, int]:
        """Gives headings some air, and says where each is."""
        headings, block = {}, self.page.document().begin()
        while block.isValid():
            style = block.blockFormat()
            if style.headingLevel() > 1:
                headings[block.text()] = block.position()
                style.setTopMargin(18)
                style.setBottomMargin(6)
                QTextCursor(block).setBlockFormat(style)
            block = block.next()
        return headings

    def _go_to(self, heading: str) -> None:
        block = self.page.document().findBlock(self._headings[heading])
        self.page.setTextCursor(QTextCursor(block))
        bar = self.page.verticalScrollBar()
        bar.setValue(bar.value() + self.page.cursorRect().top() - 12)

    def _follow(self, link: QUrl) -> None:
        for heading in self._headings:
            if heading.lower().replace(" ", "-") == link.fragment():
                self._go_to(heading)

    def _find(self) -> None:
        if not self.page.find(self.search.text(), QTextDocument.FindFlag(0)):
            self.page.moveCursor(QTextCursor.MoveOperation.Start)
            self.page.find(self.search.text())
