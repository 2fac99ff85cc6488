"""Class names as users write them."""

import collections
import re
import unicodedata
from collections.abc import Sequence


def number_classes(names: Sequence[str]) -> tuple[list[str], list[int]]:
    """The classes in natural order, and each name's number. Case and spacing are ignored."""
    spelt = [" ".join(composed(name).split()) for name in names]
    classes: dict[str, str] = {}
    for name, _ in collections.Counter(spelt).most_common():
        classes.setdefault(name_key(name), name)
    numbers = {key: number for number, key in enumerate(sorted(classes, key=natural))}
    return [classes[key] for key in numbers], [numbers[name_key(name)] for name in spelt]


def name_key(name: str) -> str:
    """The spelling in which classes, and subjects, are compared."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")


def mirror_classes(classes: Sequence[str]) -> list[int]:
    """For each class, the one whose name has left and right exchanged, or else itself."""
    other = {"left": "right", "right": "left"}
    words = [tuple(re.findall(r"[^\W_]+", name_key(name))) for name in classes]
    swapped = [tuple(other.get(word, word) for word in each) for each in words]
    return [
        words.index(twin) if twin != own and words.count(twin) == words.count(own) == 1 else number
        for number, (own, twin) in enumerate(zip(words, swapped, strict=True))
    ]


def is_missing(value: object) -> bool:
    """Whether a label or a subject is absent, as Python, pandas or a spreadsheet writes that."""
    return value is None or str(value).strip().lower() in ("", "nan", "<na>", "#n/a")


def natural(name: str) -> tuple[list[str], str]:
    """A sorting key under which clip10 comes after clip9."""
    parts = re.split(r"(\d+)", composed(name).casefold())
    return [part.zfill(20) if part.isdigit() else part for part in parts], name


def composed(text: str) -> str:
    """macOS stores é as two characters."""
    return unicodedata.normalize("NFC", text)
