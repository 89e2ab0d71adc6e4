"""Thinning never hides a hit, and loci are what the docs say."""

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

from metalloy.report.figures import visible
from metalloy.report.genome import read_genome
from metalloy.report.genome_plots import draw_manhattan, draw_qq

THRESHOLD = -np.log10(5e-8)


@pytest.fixture(scope="module")
def meta():
    """Among 300,000 variants, 5,000 hits that share a few pixels, and one right on the line."""
    rng = np.random.default_rng(0)
    log_p = -np.log10(rng.uniform(1e-6, 1, 300_000))
    log_p[1000:6000] = 9.0
    log_p[-1] = THRESHOLD
    return pl.DataFrame(
        {
            "chromosome": np.repeat(["2", "10", "X"], 100_000),
            "base_pair_location": np.tile(np.arange(100_000) * 1000, 3),
            "marker": "rs",
            "neg_log_10_p_value": log_p,
            "effect_allele_frequency": 0.3,
        }
    )


def drawn(axes):
    return np.concatenate([line.get_ydata() for line in axes.lines if line.get_marker() == "o"])


def test_every_hit_is_drawn_and_the_rest_is_thinned(meta):
    genome = read_genome(meta.sample(fraction=1, shuffle=True, seed=0).lazy(), THRESHOLD)
    assert list(genome.tracks) == ["2", "10", "X"]
    assert genome.hits.height == 5001
    manhattan, qq = Figure().subplots(2)
    draw_manhattan(manhattan, genome, genome.hits[:1])
    draw_qq(qq, genome, np.concatenate([track.log_p for track in genome.tracks.values()]), "All")
    for axes in (manhattan, qq):
        assert (drawn(axes) > 7).sum() == 5001
        assert len(drawn(axes)) < meta.height / 3


def test_thinning_leaves_a_point_beside_each_that_it_removes():
    x, y = np.random.default_rng(1).normal(size=(2, 3000))
    x[0] = np.nan
    shown = visible(x, y, 20, 20)
    assert 0 not in shown
    assert len(shown) < 400
    near = [abs(v[1:, None] - v[shown]) <= np.ptp(v[1:]) / 19 for v in (x, y)]
    assert (near[0] & near[1]).any(axis=1).all()
