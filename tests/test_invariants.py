"""What must not change a finding, tried on a seeded sample of the fixtures.

Set INVARIANT_SEED for another sample and other rewrites, or INVARIANT_SAMPLE=1000 to try every fixture.
"""

import os
import random
import re

import pytest

from reconlint.output.text import describe
from rewriting import go, python
from rewriting.text import Text, as_windows_saves_it
from wants import FIXTURES, copy, findings, fixtures, key

SEED = os.environ.get("INVARIANT_SEED", "0")
SAMPLE = int(os.environ.get("INVARIANT_SAMPLE", "4"))  # for each language and property
LANGUAGES = {".go": go, ".py": python}
REWRITES = [
    "rename_locals",
    "rename_imports",
    "add_comments",
    "add_logging",
    "unformat",
    "invert_conditions",
    "extract_helpers",
]


def name_of(fixture):
    return fixture.relative_to(FIXTURES).as_posix()


def sources(root):
    return sorted(path for path in [root, *root.rglob("*")] if path.suffix in LANGUAGES and path.is_file())


def first_suffix(fixture):
    return [path.suffix for path in sources(fixture)[:1]]


def sample(purpose):
    shuffled = sorted(fixtures(), key=lambda it: random.Random(f"{SEED} {purpose} {name_of(it)}").random())
    return [it for suffix in LANGUAGES for it in [it for it in shuffled if suffix in first_suffix(it)][:SAMPLE]]


def rewritten(root, rewrite, chance):
    """Rewrites every source file in place."""
    originals = {path: path.read_bytes() for path in sources(root)}
    keywords = {it for path, data in originals.items() if path.suffix == ".py" for it in python.keywords_in(data)}
    texts = {}
    for path, data in originals.items():
        language = LANGUAGES[path.suffix]
        change = getattr(language, rewrite)
        text = change(Text.original(data), chance, *([keywords] if change is python.rename_locals else []))
        path.write_bytes(text.data)
        assert language.is_valid(text.data + b"\n"), f"the rewrite broke {path}"
        texts[path.relative_to(root).as_posix()] = text
    return texts


def differences(before, after, texts):
    """The findings lost and those gained. One on the call of a new helper stands for those in the code that moved."""
    lost, gained = set(map(key, before)), []
    for finding in after:
        at = finding.at.region
        lines = texts[at.path].origin(at.line, at.column)
        same = {(at.path, line, finding.rule, finding.tier) for line in lines}
        lost -= same
        if same.isdisjoint(map(key, before)):
            gained.append((at.path, lines.start, finding.rule, finding.tier))
    return sorted(lost), gained


@pytest.mark.parametrize(
    ("rewrite", "fixture"), [pytest.param(it, one, id=f"{it}-{name_of(one)}") for it in REWRITES for one in sample(it)]
)
def test_a_rewrite_changes_no_finding(rewrite, fixture, tmp_path):
    before = findings(copy(fixture, tmp_path))

    texts = rewritten(tmp_path, rewrite, random.Random(f"{SEED} {name_of(fixture)}"))

    after = findings(tmp_path)
    assert differences(before, after, texts) == ([], [])
    assert len(after) <= len(before)


@pytest.mark.parametrize("fixture", sample("windows"), ids=name_of)
def test_a_bom_crlf_and_no_final_newline_change_no_finding(fixture, tmp_path):
    before = findings(copy(fixture, tmp_path))
    for path in sources(tmp_path):
        path.write_bytes(as_windows_saves_it(Text.original(path.read_bytes())).data)

    after = findings(tmp_path)

    assert list(map(describe, after)) == list(map(describe, before))


@pytest.mark.parametrize("fixture", [it for it in fixtures() if len(sources(it)) > 1], ids=name_of)
def test_each_file_alone_adds_up_to_the_whole_run(fixture, tmp_path):
    whole = findings(copy(fixture, tmp_path))

    alone = {path: findings(tmp_path, selected=[path]) for path in relative(tmp_path)}

    assert {it for found in alone.values() for it in found} == set(whole)
    assert all(it in alone[it.at.region.path] for it in whole)


def relative(root):
    return [path.relative_to(root).as_posix() for path in sources(root)]


@pytest.mark.parametrize("fixture", sample("damage"), ids=name_of)
def test_damaged_source_gives_findings_that_lie_in_it_and_no_traceback(fixture, tmp_path):
    chance = random.Random(f"{SEED} {name_of(fixture)}")
    path = chance.choice(sources(copy(fixture, tmp_path)))
    data = path.read_bytes()
    for damage in (truncate, garble, swap_names, swap_names, drop_arguments, drop_lines):
        path.write_bytes(damage(data, chance))
        for finding in findings(tmp_path):
            at = finding.at.region
            assert 1 <= at.line <= (tmp_path / at.path).read_bytes().count(b"\n") + 1


def truncate(data, chance):
    return data[: chance.randrange(len(data))]


def garble(data, chance):
    tokens = re.findall(rb"\w+|.", data, re.DOTALL)
    for at in chance.sample(range(len(tokens)), 3):
        tokens[at] = chance.choice([b"", b"\xff", b"\0", chance.choice(tokens)])
    return b"".join(tokens)


# The rest mostly keep the syntax valid, so that the nonsense gets past the parsers and into the analysis.


def swap_names(data, chance):
    name = re.compile(rb"(?<=[(.&])[A-Za-z_]\w*|(?<=, )[A-Za-z_]\w*(?=[,)])")
    names = name.findall(data)
    return name.sub(lambda found: chance.choice(names) if chance.random() < 0.1 else found[0], data)


def drop_arguments(data, chance):
    argument = re.compile(rb", &?[\w.]+(?=[,)])|(?<=\w\()[\w., &]+(?=\))")
    return argument.sub(lambda found: b"" if chance.random() < 0.2 else found[0], data)


def drop_lines(data, chance):
    statement = re.compile(rb"^(\s+)\w.*[\w)]$", re.MULTILINE)
    return statement.sub(lambda found: found[1] + b"print()" if chance.random() < 0.2 else found[0], data)
