"""Break a long line of printed code inside its brackets, where yapf's pep8 style would.

Every gap between two tokens has a price, which is higher the more tightly they are bound, and the
cheapest layout wins. The prices are tuned to agree with `p.format()`; a test measures how well.
"""

from __future__ import annotations

import functools
import heapq
import itertools
import re
from collections.abc import Iterator

WIDTH = 79

_HANG = 4
_TOKEN = re.compile(r"( *)(\d[\d.]*e[-+]\d+|[\w.\x80-\U0010ffff]+|<<|>>|[-+*&|^<>=!]=|.)")
_OPENERS, _CLOSERS = ("(", "["), (")", "]")
_COMPARISONS = "< <= == != > >="
_BETWEEN_EXPRESSIONS = frozenset("= += *= &= |= ^= : in".split())

# The operators, loosest first, and what each adds to the price of every gap in its operands.
_LEVELS = [
    (",", 0), (":", 0), ("or", 1000), ("and", 1100), ("not", 1200), (_COMPARISONS, 0),
    ("|", 1400), ("^", 1500), ("&", 1700), ("<< >>", 1800), ("+ -", 1900), ("* / % @", 2000),
]  # fmt: skip
_LEVEL = {op: level for level, (ops, _) in enumerate(_LEVELS) for op in ops.split()}
_SIGN = 2100
_AT_OPERATOR = 300
_AFTER_OPENER = 300
_IN_PARENTHESES, _BEFORE_CLOSER, _BEFORE_END_OF_CALL = 1400, 2300, 3500
_TIGHT = 3000
_IN_SUBSCRIPT = 6500
_IN_ANNOTATION = 15000
_NEW_LINE, _EACH_LINE_OF_GROUP = 10, 30
_EXCESS_COLUMN = 7000

# A call that opens this close to the margin hangs its arguments.
_CRAMPED = 0.3 * WIDTH
# Only the cheapest layouts up to each token go on, so the time is linear in the line's length.
_LAYOUTS_PER_TOKEN = 100

# For each open bracket: the column of its further lines, that of its closer, and its breaks.
_Groups = tuple[tuple[int, int, int], ...]
# The breaks so far, last first: a token, its column, and the earlier ones.
_Breaks = tuple[int, int, "_Breaks"] | None


def wrap(text: str, indent: int) -> str:
    """`text` at `indent`, in as many lines as it needs. With no bracket to break in, it is one."""
    if indent + len(text) <= WIDTH:
        return " " * indent + text
    return _wrapped(text, indent)


@functools.lru_cache(maxsize=1024)
def _wrapped(text: str, indent: int) -> str:
    line = _Line(text, indent)
    breaks = line.cheapest_breaks()
    pieces, stop = [], len(text)
    while breaks:
        token, column, breaks = breaks
        start = line.starts[token]
        pieces.append(" " * column + text[start:stop])
        stop = line.ends[token - 1]
    return "\n".join([" " * indent + text[:stop], *reversed(pieces)])


class _Line:
    def __init__(self, text: str, indent: int) -> None:
        tokens = list(_TOKEN.finditer(text))
        self.indent = indent
        self.words = [token[2] for token in tokens]
        self.starts = [token.start(2) for token in tokens]
        self.ends = [token.end(2) for token in tokens]
        self.closer: dict[int, int] = {}
        self.opener: list[int | None] = []  # of the innermost bracket round the gap before a token
        unclosed: list[int] = []
        for k, word in enumerate(self.words):
            self.opener.append(unclosed[-1] if unclosed else None)
            if word in _OPENERS:
                unclosed.append(k)
            elif word in _CLOSERS:
                self.closer[unclosed.pop()] = k
        self.prices = [0] * len(tokens)  # of a break before each token

    # Structure

    def _outermost(self, start: int, stop: int) -> Iterator[int]:
        """The tokens of a range, with each pair of brackets stood for by its opener."""
        while start < stop:
            yield start
            start = self.closer.get(start, start) + 1

    def _is_name(self, k: int) -> bool:
        word = self.words[k]
        is_keyword = word in _LEVEL or word in ("if", "in", "assert")
        return k >= 0 and not is_keyword and word[0].isidentifier()

    def _is_applied(self, opener: int) -> bool:
        """Does this bracket hold arguments or subscripts?"""
        return self._is_name(opener - 1) or self.words[opener - 1] == "]"

    def _is_call(self, k: int) -> bool:
        return self.words[k + 1 : k + 2] == ["("] and self._is_name(k)

    def _is_sign(self, k: int) -> bool:
        before = self.words[k - 1]
        return self.words[k] in ("-", "~") and (
            before in _LEVEL or before in ("(", "[", "~", "if", "assert") or before[-1] == "="
        )

    # Prices

    def _raise(self, start: int, stop: int, amount: int) -> None:
        for k in range(start + 1, stop):
            if self.words[k] != "(":
                self.prices[k] += amount

    def _price(self, start: int, stop: int) -> None:
        """Price the gaps of an expression, from the inside out."""
        words, prices = self.words, self.prices
        outermost = list(self._outermost(start, stop))
        operators = [k for k in outermost if words[k] in _LEVEL and not self._is_sign(k)]
        if not operators:
            for k in outermost:
                if k in self.closer:
                    self._price_brackets(k)
            for k in reversed(outermost):
                if self._is_sign(k):
                    self._raise(k, stop, _SIGN)
            return
        level = min(_LEVEL[words[k]] for k in operators)
        loosest = [k for k in operators if _LEVEL[words[k]] == level]
        spelling, amount = _LEVELS[level]
        is_slice = spelling == ":" and words[self.opener[start] or 0] == "["
        if is_slice:
            prices[start:stop] = [max(price, _TIGHT) for price in prices[start:stop]]
        for before, after in itertools.pairwise([start - 1, *loosest, stop]):
            self._price(before + 1, after)
        self._raise(start, stop, amount)
        for k in loosest:
            if spelling in ("or", "and"):
                prices[k] -= amount
                prices[k + 1] = prices[k + 1] or _AT_OPERATOR
            elif spelling == _COMPARISONS:
                prices[k + 1] = _TIGHT
            elif spelling in ("|", "^", "&"):
                prices[k] = _AT_OPERATOR
            elif words[k] in ("+", "-", "*", "/", "%"):
                prices[k + 1] = _AT_OPERATOR
            elif spelling == ",":
                prices[k + 1] = 0
            elif spelling == ":" and not is_slice:
                prices[k + 1] = _IN_ANNOTATION

    def _price_brackets(self, opener: int) -> None:
        words, prices = self.words, self.prices
        first, closer = opener + 1, self.closer[opener]
        is_subscript = words[opener] == "[" and self._is_applied(opener)
        if is_subscript:
            self._raise(opener, closer, _IN_SUBSCRIPT)
        self._price(first, closer)
        if is_subscript:
            prices[first] = _TIGHT
        elif not self._is_applied(opener):
            prices[first], prices[closer] = _IN_PARENTHESES, _BEFORE_CLOSER
        else:
            prices[closer] = _BEFORE_END_OF_CALL

    def _break_prices(self) -> list[int | None]:
        """`None` where the line may not break."""
        words = self.words
        sides = [k for k in self._outermost(0, len(words)) if words[k] in _BETWEEN_EXPRESSIONS]
        for left, right in itertools.pairwise([-1, *sides, len(words)]):
            self._price(left + 1, right)
        prices: list[int | None] = [None]
        for k in range(1, len(words)):
            before, word = words[k - 1], words[k]
            if (
                self.opener[k] is None
                or word in (",", ":", "]")
                or (word in _OPENERS and self._is_applied(k))
                or before == "not"
                or self._is_sign(k - 1)
            ):
                prices.append(None)
            elif before in _OPENERS and word != "(":
                prices.append(self.prices[k] or _AFTER_OPENER)
            else:
                prices.append(self.prices[k])
        return prices

    def _needed_room(self, k: int) -> float:
        """The line must break before token `k` if it has fewer columns left than this."""
        words, opener = self.words, self.opener[k]
        if opener is None:
            return 0
        closer = self.closer[opener]
        whole = self.ends[closer] - self.starts[opener]
        if words[k - 1] == "," and self._is_call(k):
            return whole if words[opener] == "[" else self.ends[self.closer[k + 1]] - self.starts[k]
        if k - 1 != opener or not self._is_call(opener - 1) or words[k] in _OPENERS:
            return 0
        if words[0] == "def":
            return min(whole, _CRAMPED)
        if self._is_call(k):
            return whole
        commas = [c for c in self._outermost(k, closer) if words[c] == ","]
        widths = [
            self.ends[after] - self.starts[before + 1]
            for before, after in itertools.pairwise([opener, *commas, closer])
            if words[before + 1] not in _OPENERS
        ]
        return min(whole, max(_CRAMPED, *widths)) if commas else 0

    # Search

    def cheapest_breaks(self) -> _Breaks:
        """A best-first search over partial layouts. Of equal ones, the first found wins."""
        words, starts, ends = self.words, self.starts, self.ends
        prices = self._break_prices()
        room = [self._needed_room(k) for k in range(len(words))]
        body_column = self.indent + _HANG if words[0] in ("def", "if", "for") else None
        order = itertools.count()
        queue: list[tuple[int, int, int, int, _Groups, _Breaks]] = []
        seen: list[set[object]] = [set() for _ in words]

        def place(k: int, cost: int, column: int, groups: _Groups, breaks: _Breaks) -> None:
            column += len(words[k])
            if words[k] in _OPENERS:
                margin = breaks[1] if breaks else self.indent
                groups = (*groups, (margin + _HANG, margin, 0))
            elif words[k] in _CLOSERS:
                groups = groups[:-1]
            if column > WIDTH:
                cost += _EXCESS_COLUMN * (column - WIDTH)
            heapq.heappush(queue, (cost, next(order), k + 1, column, groups, breaks))

        place(0, 0, self.indent, (), None)
        while True:
            cost, _, k, column, groups, breaks = heapq.heappop(queue)
            if k == len(words):
                return breaks
            layout = column, breaks and breaks[1], groups
            if layout in seen[k] or len(seen[k]) == _LAYOUTS_PER_TOKEN:
                continue
            seen[k].add(layout)
            price = prices[k]
            is_forced = price is not None and room[k] > 0 and column + room[k] > WIDTH
            if not is_forced:
                aligned = (
                    (*groups[:-1], (column, column, 0)) if words[k - 1] in _OPENERS else groups
                )
                place(k, cost, column + starts[k] - ends[k - 1], aligned, breaks)
            if price is not None:
                column, closing, lines = groups[-1]
                if not is_forced:
                    groups = (*groups[:-1], (column, closing, lines + 1))
                    price += _NEW_LINE + _EACH_LINE_OF_GROUP * (lines + 1)
                if words[k] in _CLOSERS:
                    column = closing
                elif column == body_column and words[k] not in _OPENERS:
                    column += _HANG
                place(k, cost + price, column, groups, (k, column, breaks))
