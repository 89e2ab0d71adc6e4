"""A quick subset of `python -m scripts.calibration`."""

import numpy as np
import pytest

from scripts.calibration import accuracy, enumeration, sampling


@pytest.mark.parametrize(
    "scenario",
    [
        accuracy.Scenario("6 mixed", 0.0005, 1.5),
        accuracy.Scenario("6 mixed", 0.005, 20, "missing"),
        accuracy.Scenario("6 mixed", 0.05, 20, "dosages"),
        accuracy.Scenario("6 mixed", 0.005, 4, family="cox"),
        accuracy.Scenario("2 at 1:1", 0.0005, 4),
        accuracy.Scenario("2 at 1:99", 0.5, 20),
        accuracy.Scenario("50 mixed", 0.005, 1.5),
    ],
    ids=str,
)
def test_curves_land_on_the_joint_fit(scenario):
    found = accuracy.distances(*accuracy.simulate(scenario, 60, seed=1))
    assert found["curves"].beta <= 0.03
    assert found["curves"].standard_error <= 0.01
    assert found["curves"].neg_log10_p <= 0.02
    assert found["inverse variance"].beta > 0.1


def test_curves_stay_close_when_true_effects_differ():
    scenario = accuracy.Scenario("6 mixed", 0.02, 1.65, effect_sd=0.6)
    assert accuracy.distances(*accuracy.simulate(scenario, 60, seed=1))["curves"].beta <= 0.15


@pytest.mark.parametrize("consortium", enumeration.CONSORTIA)
def test_exact_false_positive_rates(consortium):
    for mac in (20, 25, 30, 40, 100, 400):
        tables = enumeration.enumerate_tables(consortium, mac)
        assert np.exp(tables.log_probability).sum() == pytest.approx(1, abs=1e-9)
        found = enumeration.rates(tables)
        assert found["curves"].max() <= 1.3
        assert found.get("cohort file", found["curves"]).max() <= 1.3
    # At 1:99 one more case carrier changes the rate fivefold, which can step over the whole range.
    for level, rate in zip(enumeration.LEVELS, found["curves"], strict=True):
        assert rate >= 0.5 or enumeration.next_rate(tables, level) > 1.25


def test_the_plain_score_test_is_far_off_where_curves_are_not():
    assert (
        enumeration.rates(enumeration.enumerate_tables("5 at 1:99", 100))["plain score"][2] > 1000
    )


@pytest.mark.parametrize(("data", "family"), [("dosages", "logistic"), ("calls", "cox")])
def test_sampled_false_positive_rates(data, family):
    found = sampling.sample_rates(sampling.Scenario("3 mixed", 400, data, family), 6000, seed=1)
    for method in ("curves", "joint file"):
        assert 0.5 <= found[method].rate.min() <= found[method].rate.max() <= 1.3


def test_curves_have_the_most_power_for_a_common_threshold():
    found = enumeration.power("5 at 1:99", {20: 60.0, 100: 15.0}, 5e-8)
    assert found["curves"][1] > max(found["inverse variance"][1], found["plain score"][1])


def test_cox_stays_calibrated_when_most_samples_have_an_event():
    found = sampling.sample_rates(sampling.Scenario("2 at 9:1", 20, family="cox"), 3000, seed=1)
    assert max(found["curves"].rate.max(), found["joint file"].rate.max()) <= 1.3
