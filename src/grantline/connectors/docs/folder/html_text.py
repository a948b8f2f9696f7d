"""What a reader sees of an HTML page, with the source line of each line."""

from html.parser import HTMLParser

from grantline.connectors.docs.folder.outline import Outline

_UNSEEN = {"script", "style", "template", "noscript", "svg", "nav", "title"}
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = {
    *_HEADINGS,
    *("p", "div", "br", "hr", "li", "ul", "ol", "dt", "dd", "tr", "table", "pre", "blockquote", "figcaption"),
    *("section", "article", "main", "aside", "header", "footer", "summary", "caption", "form"),
}


def outline(source: str) -> Outline:
    reader = _Reader()
    # Not `close`, which takes quadratic time on what was never closed. A browser drops that too.
    reader.feed(f"{source}<br>")
    reader.end_line()
    found = reader.found
    found.text = "".join(f"{line}\n" for line in reader.lines)
    return found


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found = Outline("")
        self.lines: list[str] = []
        self._words: list[str] = []
        self._source_line = self._level = 0
        self._unseen: list[str] = []
        self._preformatted = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _UNSEEN:
            self._unseen.append(tag)
        elif tag in _BLOCKS:
            self.end_line()
            self._level = _HEADINGS.get(tag, self._level)
            self._preformatted |= tag == "pre"
        elif tag in ("td", "th") and self._words:
            self._words.append(" | ")

    def handle_endtag(self, tag: str) -> None:
        if self._unseen[-1:] == [tag]:
            self._unseen.pop()
        elif tag in _BLOCKS:
            self.end_line()
            self._preformatted &= tag != "pre"
            self._level = 0 if tag in _HEADINGS else self._level

    def handle_data(self, data: str) -> None:
        if self._unseen == ["title"]:
            self.found.labels.setdefault("title", " ".join(data.split()))
        if self._unseen:
            return
        for at, piece in enumerate(data.split("\n")):
            if at and self._preformatted:
                self.end_line()
            if not self._words and (self._preformatted or piece.strip()):
                self._source_line = self.getpos()[0] + at
                self._words.append(piece)
            elif self._words:
                self._words.append(f" {piece}" if at else piece)

    def end_line(self) -> None:
        line, self._words = "".join(self._words), []
        if not (line := line.rstrip() if self._preformatted else " ".join(line.split())):
            return
        if self._level:
            self.found.headings[len(self.lines)] = self._level
            line, self._level = f"{'#' * self._level} {line.rstrip('¶ ')}", 0
        self.lines.append(line)
        self.found.source_lines.append(self._source_line)
