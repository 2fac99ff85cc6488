"""What is wrong with a source's clips, in a message that says each fault once."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

KINDS_SHOWN = 8


class Fault(NamedTuple):
    origin: str  # the file, and the place in it
    cause: str

    def __str__(self) -> str:
        return f"{self.origin}: {self.cause}"


def _kind(cause: str) -> str:
    """What is left of a message without its numbers and quoted values."""
    return re.sub(r"(?<!\w)'[^']*'|-?\d[\d.,e+-]*", "", cause)


def described(faults: Sequence[Fault], clips: int, listed_in: Path) -> str:
    """A line for each kind of fault, the commonest first.

    Args:
        faults: One for each clip that could not be read.
        clips: How many the source has.
        listed_in: The file that lists all the faults.
    """
    kinds: dict[str, list[Fault]] = {}
    for fault in faults:
        kinds.setdefault(_kind(fault.cause), []).append(fault)
    lines = []
    for first, *others in sorted(kinds.values(), key=len, reverse=True)[:KINDS_SHOWN]:
        share = f"All {clips:,}" if len(others) + 1 == clips else f"{len(others) + 1:,}"
        lines.append(
            f"{share} clips have the same fault, such as {first}" if others else str(first)
        )
    end = "Nothing was prepared."
    if len(faults) < clips:
        end += f" The source's other clips, {clips - len(faults):,} of {clips:,}, can be read."
    if len(lines) < len(faults):
        end += f" {listed_in} lists every fault."
    return "\n".join([*lines, end])
