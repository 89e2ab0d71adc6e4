import numpy as np
import pytest
from scipy import special, stats

from metalloy.models.tails import (
    LN10,
    chi_square_neg_log10_p,
    normal_neg_log10_p,
    t_neg_log10_p,
    z_from_neg_log10_p,
)

DEVIATES = np.concatenate([[0.0], np.geomspace(1e-4, 1e5, 400)])


def test_normal_tail_matches_scipy_far_beyond_underflow():
    expected = -(special.log_ndtr(-DEVIATES) + np.log(2)) / LN10
    np.testing.assert_allclose(normal_neg_log10_p(-DEVIATES), expected, rtol=1e-11, atol=1e-15)


def test_z_inverts_the_normal_tail():
    recovered = z_from_neg_log10_p(normal_neg_log10_p(DEVIATES))
    np.testing.assert_allclose(recovered, DEVIATES, rtol=1e-10)


@pytest.mark.parametrize("df", [1, 2, 3, 4.5, 9, 99, 1000])
def test_chi_square_tail_matches_scipy(df):
    statistic = np.geomspace(1e-6, 1200, 300)
    expected = -stats.chi2.logsf(statistic, df) / LN10
    np.testing.assert_allclose(chi_square_neg_log10_p(statistic, df), expected, 1e-9, 1e-14)


def test_chi_square_tail_stays_finite():
    np.testing.assert_allclose(chi_square_neg_log10_p(70.0**2, 1), normal_neg_log10_p(70.0))


@pytest.mark.parametrize("df", [1, 2, 7.5, 30, 199, 200, 1000, 10_000, 500_000])
def test_t_tail_matches_scipy(df):
    t = DEVIATES[DEVIATES < 35]
    expected = -(stats.t.logsf(t, df) + np.log(2)) / LN10
    np.testing.assert_allclose(t_neg_log10_p(t, df), expected, rtol=1e-8, atol=1e-11)


def test_t_tail_is_smooth_where_its_method_changes():
    switch = np.sqrt(0.1 * 500_000)
    below, above = t_neg_log10_p([switch - 1e-9, switch + 1e-9], 500_000)
    assert above > 10_000
    assert below == pytest.approx(above, rel=1e-8)


def test_missing_values_stay_missing():
    assert np.isnan(normal_neg_log10_p(np.nan))
    assert np.isnan(chi_square_neg_log10_p([np.nan, 1.0], [1, 0])).all()
    assert np.isnan(t_neg_log10_p([np.nan, 1.0], [1, 0])).all()
    assert np.isnan(z_from_neg_log10_p([np.nan, -1.0])).all()
