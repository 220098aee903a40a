import pytest

from wants import FIXTURES, RULES, copy, findings, fixtures, key, wanted


@pytest.mark.parametrize("fixture", fixtures(), ids=lambda path: path.relative_to(FIXTURES).as_posix())
def test_findings_are_exactly_those_wanted(fixture, tmp_path):
    wants = wanted(copy(fixture, tmp_path))
    rules = {fixture.parent.name, *(rule for _, _, rule, _ in wants)}

    found = findings(tmp_path, rules)

    assert sorted(set(map(key, found))) == sorted(wants)
    assert len({(key(finding), finding.controller) for finding in found}) == len(found)
    for finding in found:
        assert wants[key(finding)] in finding.message
        assert finding.help and finding.at in finding.trace and len(finding.trace) <= 6
    by_default = findings(tmp_path, rules, strict=False)
    assert sorted(set(map(key, by_default))) == sorted(want for want in wants if want[3] == "default")


@pytest.mark.parametrize("rule", RULES)
def test_every_rule_has_a_fixture_that_it_reports(rule):
    assert any(want[2] == rule for want in wanted(FIXTURES / rule))
