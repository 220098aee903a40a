"""Runs rules on a fixture and reads its `want` comments."""

import re
import shutil
from pathlib import Path

from reconlint.project.files import Files
from reconlint.rule import all_rules
from reconlint.run.scan import scan

FIXTURES = Path(__file__).parent.parent / "fixtures"
RULES = {rule.name: rule for rule in all_rules()}

# `// want RULE`, `# want strict RULE`, or either with "words of the message" after it. A line may hold several.
WANT = re.compile(r"""(?://|#) want (strict )?([a-z-]+)(?: "([^"]*)")?""")


def fixtures():
    """Each file directly in a rule's folder is a project of its own, and so is each folder."""
    return sorted(path for folder in FIXTURES.iterdir() if folder.is_dir() for path in folder.iterdir())


def copy(fixture, to):
    if fixture.is_dir():
        shutil.copytree(fixture, to, dirs_exist_ok=True)
    else:
        shutil.copy(fixture, to)
    return to


def wanted(root):
    """Maps (path, line, rule, tier) to words of the message."""
    found = {}
    for path in sorted(filter(Path.is_file, root.rglob("*"))):
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            for strict, rule, words in WANT.findall(line):
                found[path.relative_to(root).as_posix(), number, rule, "strict" if strict else "default"] = words
    return found


def findings(root, rules=None, strict=True, selected=None):
    files = Files(root)
    chosen = [rule for name, rule in RULES.items() if rules is None or name in rules]
    return scan(files, selected or files.paths, chosen, strict=strict).findings


def key(finding):
    return finding.at.region.path, finding.at.region.line, finding.rule, finding.tier
