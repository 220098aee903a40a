"""The examples on each rule's page run."""

import re

import pytest

from page_samples import SAMPLES
from reconlint.run.catalogue import BUILT_IN, catalogue
from wants import findings

RULES = {name: rule for name, rule in catalogue().items() if rule not in BUILT_IN}

HEADINGS = ["What it does", "Why it is bad", "Example", "Use instead", "Limits"]
EXAMPLES = [sample for sample in SAMPLES if not sample.is_remedy]
REMEDIES = [sample for sample in SAMPLES if sample.is_remedy]


@pytest.mark.parametrize("name", RULES)
def test_a_page_has_the_fixed_headings_and_a_remedy_for_each_example(name):
    assert re.findall(r"^## (.*)", RULES[name].page, re.MULTILINE) == HEADINGS
    languages = [sample.language for sample in EXAMPLES if sample.rule == name]
    assert languages in (["go"], ["python"], ["go", "python"])
    assert [sample.language for sample in REMEDIES if sample.rule == name] == languages


@pytest.mark.parametrize("sample", EXAMPLES, ids=lambda sample: sample.name)
def test_the_example_is_reported(sample, tmp_path):
    sample.write(tmp_path)
    found = findings(tmp_path, {sample.rule}, strict=RULES[sample.rule].strict_only)
    assert [finding.rule for finding in found] == [sample.rule]


@pytest.mark.parametrize("sample", REMEDIES, ids=lambda sample: sample.name)
def test_the_remedy_is_clean(sample, tmp_path):
    sample.write(tmp_path)
    assert findings(tmp_path, {sample.rule}) == []
    assert findings(tmp_path, strict=False) == []
