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
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .8rem; text-align: right; border-bottom: 1px solid #e8eaed }
th:first-child, td:first-child { text-align: left }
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

    def heading(self, text: str) -> None:
        self._parts.append(_element("h2", text))

    def say(self, text: str) -> None:
        self._parts.append(_element("p", text))

    def table(self, head: Sequence[str], rows: Iterable[Sequence[object]], fold: str = "") -> None:
        """With `fold`, the table is shown only when that text is clicked."""
        lines = ["".join(_element("th", cell) for cell in head)]
        lines += ["".join(_element("td", cell) for cell in row) for row in rows]
        table = "<table>" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>"
        folded = f"<details>{_element('summary', fold)}{table}</details>"
        self._parts.append(folded if fold else table)

    def figure(self, name: str, drawn: Figure) -> None:
        self.pictures[f"{name}.svg"] = picture = svg(drawn)
        # Inline, so that the browser's search finds a class in it.
        self._parts.append(f"<figure>{picture[picture.index(b'<svg') :].decode()}</figure>")

    def animation(self, name: str, picture: bytes, caption: Sequence[str]) -> None:
        self.pictures[f"{name}.gif"] = picture
        source = f"data:image/gif;base64,{base64.b64encode(picture).decode()}"
        lines = "".join(_element("div", line) for line in caption)
        self._parts.append(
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
