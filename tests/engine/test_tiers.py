"""The doubts that make a finding strict."""

import pytest
from engine_support import failing, go

from reconlint.analysis import tiers
from reconlint.analysis.tiers import Doubt


def test_when_names_the_doubts_whose_conditions_hold():
    assert tiers.when(not_external=True, unpaired=False) == [Doubt.NOT_EXTERNAL]


def test_no_two_doubts_have_the_same_reason():
    assert len(Doubt.__members__) == len(Doubt)  # the second would be an alias of the first


@pytest.mark.parametrize(
    ("message", "doubts"),
    [("no bucket", []), ("cleanup is best effort", [Doubt.BEST_EFFORT]), ("TODO: best effort for now", [])],
)
def test_a_failures_branch_may_say_that_it_is_meant(message, doubts):
    controller = go(f'if err := r.cloud.DeleteBucket(ctx, w.Name); err != nil {{ ctrl.Log.Error(err, "{message}") }}')
    assert list(tiers.about_intent(failing(controller, "DeleteBucket"))) == doubts


def test_an_error_assigned_to_the_blank_is_discarded_on_purpose():
    outcome = failing(go("_ = r.cloud.DeleteBucket(ctx, w.Name)"), "DeleteBucket")
    assert list(tiers.about_intent(outcome)) == [Doubt.DISCARDED]
