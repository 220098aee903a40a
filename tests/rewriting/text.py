"""Source text that remembers which line of the original each byte came from."""

from __future__ import annotations

from itertools import accumulate, pairwise

NOWHERE = range(0)
# Words that the analysis looks for in code. In a comment they must count for nothing.
REMARK = "déjà vu: Reconcile( .Get( .Delete( IsNotFound RemoveFinalizer DeletionTimestamp Requeue kopf.on.delete {'\""


class Text:
    def __init__(self, data: bytes, origins: list[range]) -> None:
        self.data = data
        self.origins = origins  # several lines for a call that stands for moved code, and none for other new bytes

    @classmethod
    def original(cls, data: bytes) -> Text:
        lines = enumerate(data.splitlines(keepends=True), 1)
        return cls(data, [origin for number, line in lines for origin in [range(number, number + 1)] * len(line)])

    def __getitem__(self, span: slice) -> Text:
        return Text(self.data[span], self.origins[span])

    def line_starts(self) -> list[int]:
        return [0, *accumulate(map(len, self.data.splitlines(keepends=True)))]

    def lines(self) -> list[Text]:
        return [self[start:end] for start, end in pairwise(self.line_starts())]

    def origin(self, line: int, column: int) -> range:
        """The original lines of the first old byte at or after a position."""
        text = self[slice(*self.line_starts()[line - 1 : line + 1])]
        skipped = len(text.data.decode("utf-8-sig")[: column - 1].encode())
        return next(filter(None, text.origins[skipped:]), NOWHERE)

    def span(self, start: int, end: int) -> range:
        """The original lines of these bytes."""
        return range(self.origins[start].start, self.origins[end - 1].stop)

    def edited(self, edits: list[tuple[int, int, Text | str]]) -> Text:
        parts, done = [], 0
        for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
            assert done <= start, "edits overlap"
            parts += [self[done:start], new]
            done = end
        return join(*parts, self[done:])


def join(*parts: Text | str, origin: range = NOWHERE) -> Text:
    texts = [Text(it.encode(), [origin] * len(it.encode())) if isinstance(it, str) else it for it in parts]
    return Text(b"".join(it.data for it in texts), [line for it in texts for line in it.origins])


def apart(edits, chance):
    """A random choice of edits, none of which overlaps another."""
    chosen = []
    for edit in chance.sample(edits, len(edits)):
        if all(edit[1] <= other[0] or other[1] <= edit[0] for other in chosen):
            chosen.append(edit)
    return chosen


def meaningless_names(chance):
    """Gives each name another, the same each time, so that shadowing is kept."""
    names = {}
    prefix = chance.choice(["n", "é"])  # not "v", since `v1` would hide an import
    return lambda name: names.setdefault(name, f"{prefix}{len(names)}")


def as_windows_saves_it(text: Text) -> Text:
    """With a BOM, CRLF and no final newline."""
    text = text[: len(text.data.rstrip())]
    return join("\ufeff", text.edited([(at, at, "\r") for at, byte in enumerate(text.data) if byte == ord("\n")]))
