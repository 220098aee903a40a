"""Draws a real run for the README: python scripts/screenshot.py, with reconlint installed."""

from __future__ import annotations

import re
import tempfile
from contextlib import chdir
from html import escape
from pathlib import Path

from reconlint.check import check
from reconlint.output import text

CHECKOUT = Path(__file__).resolve().parent.parent
FIXTURE = CHECKOUT / "fixtures/notfound-fallthrough/bucket_controller.go"
PICTURE = CHECKOUT / "docs/run.svg"

COLOURS = {"1": "#ffffff", "1;31": "#ff7b72", "1;33": "#e3b341", "1;34": "#79c0ff"}
FONT_SIZE, COLUMN, ROW, MARGIN = 14, 8.5, 19, 16


def run() -> str:
    """What a terminal shows for the fixture, without its `want` comments."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        source = re.sub(r" // want .*", "", FIXTURE.read_text(encoding="utf-8"))
        Path(FIXTURE.name).write_text(source, encoding="utf-8")
        return "$ reconlint check\n" + text.render(check(".", cache=False), colour=True)


def render() -> str:
    lines = run().splitlines()
    width = round(max(len(re.sub(r"\x1b\[.*?m", "", line)) for line in lines) * COLUMN) + 2 * MARGIN
    height = len(lines) * ROW + 2 * MARGIN
    rows = [
        f'<text x="{MARGIN}" y="{MARGIN + FONT_SIZE + number * ROW}" xml:space="preserve">{coloured(line)}</text>\n'
        for number, line in enumerate(lines)
    ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"\n'
        f' font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="{FONT_SIZE}" fill="#c9d1d9">\n'
        f'<rect width="{width}" height="{height}" rx="8" fill="#0d1117"/>\n{"".join(rows)}</svg>\n'
    )


def coloured(line: str) -> str:
    def span(styled: re.Match[str]) -> str:
        return f'<tspan fill="{COLOURS[styled[1]]}" font-weight="bold">{styled[2]}</tspan>'

    return re.sub(r"\x1b\[([\d;]+)m(.*?)\x1b\[0m", span, escape(line, quote=False))


if __name__ == "__main__":
    PICTURE.write_text(render(), encoding="utf-8")
