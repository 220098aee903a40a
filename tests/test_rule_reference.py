import runpy
from pathlib import Path

SCRIPT = Path(__file__).parent.parent / "scripts" / "rule_reference.py"


def test_the_reference_is_up_to_date():
    script = runpy.run_path(str(SCRIPT))
    written = script["REFERENCE"].read_text(encoding="utf-8")
    assert written == script["render"](), "run `python scripts/rule_reference.py`"
