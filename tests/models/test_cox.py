from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.hazard_regression import PHReg

from metalloy import InputError
from metalloy.models.base import Status
from metalloy.models.cox import CoxModel
from metalloy.models.maximise import maximise, summed_scores

REFERENCE = Path(__file__).parents[2] / "scripts" / "reference" / "cox"


def cohort(seed, samples=300, covariates=3, censoring=1.0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(samples, covariates))
    onset = rng.exponential(np.exp(-0.5 * values[:, :2].sum(axis=1)))
    end = rng.exponential(censoring, samples)
    return rng, values, np.minimum(onset, end), onset < end


def calls(rng, frequencies, samples, missing=0.0):
    genotypes = rng.binomial(2, np.array(frequencies)[:, None], (len(frequencies), samples))
    return np.where(rng.random(genotypes.shape) < missing, -9, genotypes).astype(np.int8)


def assert_matches_statsmodels(fits, genotypes, covariates, time, event):
    for row, g in enumerate(genotypes):
        called = g >= 0
        design = np.column_stack([g, covariates])[called]
        expected = PHReg(time[called], design, event[called], ties="efron").fit()
        assert fits.status[row] == Status.OK
        assert fits.beta[row] == pytest.approx(expected.params[0], abs=1e-4 * expected.bse[0])
        assert fits.standard_error[row] == pytest.approx(expected.bse[0], rel=1e-4)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("design", ["plain", "strata", "entry", "strata_entry", "joint"])
def test_fits_and_scores_match_r(design, ties):
    samples = pd.read_csv(REFERENCE / "samples.tsv", sep="\t")
    expected = pd.read_csv(REFERENCE / "coxph.tsv", sep="\t").query(
        "design == @design and ties == @ties"
    )
    likelihoods = []
    for _, part in samples.groupby(samples.site * (design == "joint")):
        model = CoxModel(
            part[["year", "year2", "pc", "sex"]].to_numpy(float),
            part.time.to_numpy(float),
            part.event.to_numpy(),
            entry=None if design in ("plain", "strata") else part.entry.to_numpy(float),
            strata=part.stratum.to_numpy() if "strata" in design else None,
            ties=ties,
        )
        genotypes = part[expected.variant].fillna(-9).to_numpy(np.float32).T.copy()
        likelihoods.append(model.likelihood(genotypes))
    scores, fits = summed_scores(likelihoods), maximise(likelihoods)
    assert (abs(fits.beta - expected.beta) / expected.standard_error).max() < 1e-4
    np.testing.assert_allclose(fits.standard_error, expected.standard_error, rtol=1e-4)
    np.testing.assert_allclose(fits.gain, expected.gain, atol=1e-5)
    z = abs(scores.score) / np.sqrt(scores.variance)
    np.testing.assert_allclose(z, np.sqrt(expected.score_test), rtol=2e-5, atol=2e-5)


@pytest.mark.parametrize(("samples", "covariates"), [(41, 4), (301, 0), (700, 9)])
def test_fits_match_statsmodels(samples, covariates):
    rng, values, time, event = cohort(samples, samples, covariates)
    genotypes = calls(rng, [0.2, 0.5, 0.9], samples, missing=0.05)
    fits = CoxModel(values, time, event).likelihood(genotypes).fit()
    assert_matches_statsmodels(fits, genotypes, values, time, event)


@pytest.mark.parametrize("missing", [0, 0.05])
def test_the_series_gives_the_iterated_fit_and_its_bound_holds(missing):
    rng, values, time, event = cohort(5, 6000)
    genotypes = calls(rng, rng.uniform(0.02, 0.5, 48), 6000, missing)
    model = CoxModel(values, np.ceil(50 * time), event)
    series, iterated = model.likelihood(genotypes), model.likelihood(genotypes)
    scores, b = series.scores, 0.04
    iterated.scores.k5_bound = None
    fits, expected = series.fit(), iterated.fit()
    assert 5 < np.count_nonzero(fits.beta != expected.beta) < 48
    assert np.abs((fits.beta - expected.beta) / expected.standard_error).max() < 2e-5
    assert fits.standard_error == pytest.approx(expected.standard_error, rel=2e-5)
    information = series.profile(np.arange(48), np.full(48, b)).information
    remainder = information - (scores.variance + b * (scores.k3 + b * scores.k4 / 2))
    assert (np.abs(remainder) < scores.k5_bound * b**3 / 6).all()


def test_cumulants_are_the_profile_likelihoods_derivatives():
    rng, values, time, event = cohort(1)
    values[:, 2] **= 3
    genotypes = calls(rng, [0.03, 0.3, 0.5], len(time), missing=0.03)
    genotypes[2] = (values[:, 0] > 1) + (values[:, 2] > 0.5) * 1
    time = np.ceil(time * 10)
    scores = CoxModel(values, time, event).likelihood(genotypes).scores
    for row, g in enumerate(genotypes):
        called, information = g >= 0, []
        arguments = {"endog": time[called], "status": event[called], "ties": "efron"}
        for beta in (-0.02, 0, 0.02):
            held = PHReg(exog=values[called], offset=beta * g[called], **arguments).fit()
            full = PHReg(exog=np.column_stack([g, values])[called], **arguments)
            information.append(1 / np.linalg.inv(-full.hessian(np.r_[beta, held.params]))[0, 0])
        below, at, above = information
        assert scores.variance[row] == pytest.approx(at, rel=1e-5)
        assert scores.k3[row] == pytest.approx((above - below) / 0.04, abs=1e-3 * at)
        assert scores.k4[row] == pytest.approx((above - 2 * at + below) / 0.02**2, abs=3e-3 * at)


@pytest.mark.parametrize("seed", range(4))
def test_edges_are_the_monotone_likelihoods(seed):
    rng, _, time, event = cohort(seed, samples=14)
    time, strata = np.ceil(time * 6), rng.integers(2, size=14)
    entry = np.floor(time * rng.random(14)) * (seed % 2)
    genotypes = calls(rng, rng.choice([0.08, 0.5, 0.92], 200), 14, missing=0.1)
    model = CoxModel(np.empty((14, 0)), time, event, entry, strata)
    likelihood = model.likelihood(genotypes)
    at_risk = (entry < time[:, None]) & (time >= time[:, None]) & (strata == strata[:, None])
    for g, edge in zip(genotypes, likelihood.scores.edge, strict=True):
        excess = (g[:, None] - g)[at_risk & (event & (g >= 0))[:, None] & (g >= 0)]
        assert edge == int((excess > 0).any()) - int((excess < 0).any())
    status = likelihood.fit().status
    assert np.count_nonzero(likelihood.scores.edge) > 20
    np.testing.assert_array_equal(status == Status.FIRTH, likelihood.scores.edge != 0)
    assert Status.NOT_CONVERGED not in status


def test_carriers_without_events_get_the_penalised_maximum():
    _, values, time, event = cohort(2)
    g = np.zeros(len(time), np.int8)
    g[np.flatnonzero(~event)[:12]] = 1
    fits = CoxModel(values, time, event).likelihood(g[None]).fit()
    full = PHReg(time, np.column_stack([g, values]), event)

    def penalised(beta):
        point = np.r_[beta, PHReg(time, values, event, offset=beta * g).fit().params]
        return full.loglike(point) - np.log(np.linalg.inv(-full.hessian(point))[0, 0]) / 2

    assert fits.status[0] == Status.FIRTH
    below, at, above = (penalised(fits.beta[0] + step) for step in (-0.02, 0, 0.02))
    assert at > max(below, above)


def test_a_category_without_events_drops_out():
    rng, values, time, event = cohort(3)
    group = np.zeros(len(time))
    group[np.flatnonzero(~event)[:15]] = 1
    genotypes = calls(rng, [0.1, 0.4], len(time), missing=0.02)
    fits = CoxModel(np.column_stack([values, group]), time, event).likelihood(genotypes).fit()
    rest = group == 0
    assert_matches_statsmodels(fits, genotypes[:, rest], values[rest], time[rest], event[rest])

    # The same, when only a missing call takes the category's one event away.
    only_event = np.flatnonzero(event)[0]
    group[only_event], genotypes[:, only_event] = 1, -9
    fits = CoxModel(np.column_stack([values, group]), time, event).likelihood(genotypes).fit()
    assert_matches_statsmodels(fits, genotypes[:, rest], values[rest], time[rest], event[rest])


def test_variants_that_tell_nothing_have_a_reason():
    rng, values, time, event = cohort(4)
    g = calls(rng, [0.3], len(time))[0]
    genotypes = np.array([g * 0, g * 0 + 2, g * 0 - 9, g, np.where(event, -9, g)], np.int8)
    likelihood = CoxModel(np.column_stack([values, g]), time, event).likelihood(genotypes)
    fits = likelihood.fit()
    assert list(fits.status) == [*[Status.MONOMORPHIC] * 3, Status.COLLINEAR, Status.CONSTANT_TRAIT]
    assert np.isnan(fits.beta).all()
    assert not likelihood.scores.variance.any()


def test_results_depend_on_neither_neighbours_nor_dtype():
    rng, values, time, event = cohort(5, censoring=0.1)
    genotypes = calls(rng, rng.choice([0.005, 0.05, 0.4], 21), len(time), missing=0.02)
    genotypes[::3] = genotypes[::3].clip(0)
    model = CoxModel(values, time, event)

    def results(block):
        likelihood = model.likelihood(block)
        fields = [*vars(likelihood.scores).values(), *vars(likelihood.fit()).values()]
        return np.array([values for values in fields if values is not None])

    alone = np.hstack([results(g[None]) for g in genotypes])
    np.testing.assert_array_equal(results(genotypes), alone)
    np.testing.assert_array_equal(results(genotypes.astype(np.float32)), alone)
    assert results(genotypes[:0]).size == 0


def test_times_that_differ_by_rounding_are_tied():
    rng, values, time, event = cohort(6)
    time, genotypes = np.ceil(time * 5) / 10, calls(rng, [0.3], len(time))
    noisy = time * (1 + 1e-15 * rng.normal(size=len(time)))
    clean, rounded = (CoxModel(values, t, event).likelihood(genotypes).fit() for t in (time, noisy))
    assert rounded.beta == pytest.approx(clean.beta)


def test_unusable_traits_are_refused():
    _, values, time, event = cohort(7)
    with pytest.raises(InputError, match="No sample has an event"):
        CoxModel(values, time, event & False)
    with pytest.raises(InputError, match="300 samples enter at or after"):
        CoxModel(values, time, event, entry=time)


def test_thousands_of_events_keep_the_likelihood_in_range():
    rng, values, time, event = cohort(8, samples=3000, covariates=1, censoring=100)
    genotypes = calls(rng, [0.3], len(time))
    fits = CoxModel(values, time, event).likelihood(genotypes).fit()
    full = PHReg(time, np.column_stack([genotypes[0], values]), event).fit()
    assert fits.gain[0] == pytest.approx(full.llf - PHReg(time, values, event).fit().llf, abs=1e-6)
