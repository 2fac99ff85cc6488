"""One HTML page that needs no other file. Everything that is put on it is escaped."""

import base64
import html
from collections.abc import Iterable, Sequence

from matplotlib.figure import Figure

from skeljax.figures.style import svg
from skeljax.inference.output import printable

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #202124; background: white;
       max-width: 68rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #dadce0 }
figure { margin: 1rem 0; overflow-x: auto }
svg { max-width: 100%; min-width: 34rem; height: auto }
table { display: block; overflow-x: auto;
        border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .8rem; text-align: right; border-bottom: 1px solid #e8eaed }
th:first-child, td:first-child, .text th, .text td { text-align: left }
th, .text td:first-child { white-space: nowrap }
.numbers { overflow-wrap: normal }
summary { cursor: pointer }
.clip { display: inline-block; vertical-align: top; width: 20rem; margin-right: 1rem }
.clip img { max-width: 100%; border: 1px solid #e8eaed; box-sizing: border-box }
figcaption { font-size: .9rem }
"""


def _element(tag: str, text: object) -> str:
    return f"<{tag}>{html.escape(printable(str(text)))}</{tag}>"


class Page:
    """Gathers the page, and each of its pictures under a file name."""

    def __init__(self, title: str):
        self.pictures: dict[str, bytes] = {}
        self._title, self._parts = title, [_element("h1", title)]
        self._heading = ""

    def heading(self, text: str) -> None:
        """It appears only if something is put under it."""
        self._heading = _element("h2", text)

    def _add(self, part: str) -> None:
        self._parts.append(self._heading + part)
        self._heading = ""

    def say(self, text: str) -> None:
        self._add(_element("p", text))

    def items(self, lines: Sequence[str]) -> None:
        if lines:
            self._add(f"<ul>{''.join(_element('li', line) for line in lines)}</ul>")

    def table(
        self,
        head: Sequence[str],
        rows: Iterable[Sequence[object]],
        fold: str = "",
        text: bool = False,
    ) -> None:
        """With `fold`, it is shown only when those words are clicked. `text` aligns it left."""
        lines = ["".join(_element("th", cell) for cell in head)]
        lines += ["".join(_element("td", cell) for cell in row) for row in rows]
        body = "".join(f"<tr>{line}</tr>\n" for line in lines)
        table = f'<table class="{"text" if text else "numbers"}">{body}</table>'
        self._add(f"<details>{_element('summary', fold)}{table}</details>" if fold else table)

    def figure(self, name: str, drawn: Figure) -> None:
        self.pictures[f"{name}.svg"] = picture = svg(drawn)
        # Inline, so that the browser's search finds a class in it.
        self._add(f"<figure>{picture[picture.index(b'<svg') :].decode()}</figure>")

    def animation(self, name: str, picture: bytes, caption: Sequence[str]) -> None:
        self.pictures[f"{name}.gif"] = picture
        source = f"data:image/gif;base64,{base64.b64encode(picture).decode()}"
        lines = "".join(_element("div", line) for line in caption)
        self._add(
            f'<figure class="clip"><img alt="An animated skeleton" src="{source}">'
            f"<figcaption>{lines}</figcaption></figure>"
        )

    def html(self) -> str:
        head = (
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f"{_element('title', self._title)}\n<style>{_STYLE}</style>"
        )
        return "\n".join([head, *self._parts, "</html>\n"])
