"""Regular expressions that are compiled on first use.

Compiling all those that interpret tables takes longer than reading a small .bed, which needs few.
"""

import re
from collections.abc import Callable
from functools import cached_property

Matcher = Callable[[str], re.Match[str] | None]


class Pattern:
    """Stands for ``re.compile(pattern, flags)``.

    >>> bool(Pattern("rs[0-9]+", re.IGNORECASE).fullmatch("RS12"))
    True
    """

    def __init__(self, pattern: str, flags: int = 0) -> None:
        self.pattern, self.flags = pattern, flags

    @cached_property
    def fullmatch(self) -> Matcher:
        return re.compile(self.pattern, self.flags).fullmatch

    @cached_property
    def search(self) -> Matcher:
        return re.compile(self.pattern, self.flags).search
