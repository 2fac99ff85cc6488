"""The look that all figures share. Names are drawn as they are, never as mathematics."""

import contextlib
import io
import warnings
from collections.abc import Iterator

import matplotlib.style
from matplotlib import font_manager, rcsetup
from matplotlib.figure import Figure

from skeljax.inference.output import printable

# Okabe and Ito's colours, which stay distinct with colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
BLUE, RED = COLOURS[:2]
GREY = "#9aa0a6"
_WIDE_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Arial Unicode MS", "Droid Sans Fallback")


@contextlib.contextmanager
def styled() -> Iterator[None]:
    """Figures are both made and saved inside this."""
    installed = set(font_manager.get_font_names())
    settings = {
        "text.parse_math": False,
        "svg.fonttype": "none",  # Text stays text, in whatever script the viewer has fonts for.
        "svg.hashsalt": "skeljax",
        "font.family": ["sans-serif", *(font for font in _WIDE_FONTS if font in installed)],
        "font.sans-serif": ["DejaVu Sans", "Verdana"],
        "font.size": 9,
        "axes.titlesize": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.prop_cycle": rcsetup.cycler(color=COLOURS),
        "legend.frameon": False,
    }
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def figure(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def short(name: str, limit: int = 36) -> str:
    """A name that fits by an axis. Its middle goes, since long names often differ at the end."""
    name = printable(name)
    return name if len(name) <= limit else f"{name[: limit - 13]}…{name[-12:]}"


def svg(drawn: Figure) -> bytes:
    buffer = io.BytesIO()
    drawn.savefig(
        buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    return buffer.getvalue()
