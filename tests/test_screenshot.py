import runpy
from pathlib import Path

SCRIPT = Path(__file__).parent.parent / "scripts" / "screenshot.py"


def test_the_picture_shows_todays_output():
    script = runpy.run_path(str(SCRIPT))
    assert script["PICTURE"].read_text(encoding="utf-8") == script["render"](), "run `python scripts/screenshot.py`"
