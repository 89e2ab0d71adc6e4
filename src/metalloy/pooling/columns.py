"""The columns of the meta-analysis table, for a block of aligned variants."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from metalloy.formats.summaries.rows import SCORES
from metalloy.models.base import Floats
from metalloy.models.tails import LN10, normal_neg_log10_p, z_from_neg_log10_p
from metalloy.pooling.block import Block
from metalloy.pooling.estimates import Estimates, Result
from metalloy.pooling.fixed import inverse_variance, standardised
from metalloy.pooling.overlap import correlated_random_effects, correlated_subgroups
from metalloy.pooling.random_effects import Random, random_effects
from metalloy.pooling.re2 import han_eskin
from metalloy.pooling.relations import Flag
from metalloy.pooling.totals import totals
from metalloy.settings.pool import PoolSettings

_FLAGS = pl.Series(
    [",".join(str(f.name).lower() for f in Flag(bits)) or None for bits in range(1 << len(Flag))]
)


@dataclass(frozen=True)
class Method:
    """All that decides the result, besides the cohorts' numbers."""

    settings: PoolSettings
    # The cohorts of each subgroup.
    groups: Mapping[str, Sequence[int]]
    correlation: Floats | None = None
    # The lambda of genomic control after pooling.
    inflation: float = 1.0

    def estimates(self, block: Block) -> Estimates:
        if self._by_size:
            effects = standardised(block.values["z"], block.effective_n)
            return Estimates(*effects, correlation=self.correlation)
        for_curves = (*SCORES, "effect_allele_frequency", "n", "n_cases")
        columns = {name: block.values[name] for name in for_curves if block.has("score")}
        return Estimates(
            block.values["beta"],
            block.values["standard_error"],
            **columns,
            separated=block.separated() if columns else None,
            correlation=self.correlation,
        )

    def headline(self, estimates: Estimates) -> Result:
        beta, error, neg_log10_p = result = estimates.pooled()
        if self.inflation == 1:
            return result
        root = np.sqrt(self.inflation)
        return Result(
            beta, error * root, normal_neg_log10_p(z_from_neg_log10_p(neg_log10_p) / root)
        )

    def table(self, block: Block) -> pl.DataFrame:
        variants, estimates = block.variants(), self.estimates(block)
        result, fixed, random = self.headline(estimates), estimates.fixed, self._random(estimates)
        sums = totals(
            block.slots,
            block.values["n"],
            block.values["n_cases"],
            block.effective_n,
            block.values["effect_allele_frequency"],
            estimates.standard_error,
        )
        flags = block.flags | (sums.incomplete > 0) * Flag.N_INCOMPLETE.value
        flags |= estimates.penalised() * Flag.PENALISED.value
        columns = {
            **{name: variants[name] for name in variants.columns[:4]},
            "beta": result.beta,
            "standard_error": result.standard_error,
            "effect_allele_frequency": sums.frequency,
            "p_value": _p(result.neg_log10_p),
            "neg_log_10_p_value": result.neg_log10_p,
            "marker": variants["marker"],
            "n": sums.n,
            "n_cases": sums.n_cases,
            "n_cohorts": sums.n_cohorts.astype(np.int64),
            "n_effective": sums.n_effective,
            "direction": variants["direction"],
            **self._named("ivw_", estimates.inverse_variance),
            "score_p_value": _p(estimates.score_neg_log10_p()),
            **self._named("random_", Result(*random[:3])),
            "tau2": random.tau2,
            "q": fixed.q,
            "q_p_value": _p(fixed.q_neg_log10_p),
            "i2": fixed.i2,
            "flags": _FLAGS.gather(flags),
        }
        if self._by_size:
            on_effects = [name for name in columns if name.endswith(("beta", "error"))]
            on_effects += ["ivw_p_value", "score_p_value", "random_p_value", "tau2"]
            columns |= dict.fromkeys(on_effects, np.full(len(block), np.nan))
            columns["z"] = result.beta / result.standard_error
        if self.settings.re2:
            any_effect = han_eskin(estimates.beta, estimates.standard_error)
            columns |= {
                "re2_statistic": any_effect.statistic,
                "re2_p_value": _p(any_effect.neg_log10_p),
                "re2_asymptotic_p_value": _p(any_effect.asymptotic_neg_log10_p),
            }
        if self.groups:
            columns |= self._subgroups(estimates)
        if self.settings.leave_one_out:
            cohorts = np.arange(len(block.context.names))
            for k, name in enumerate(block.context.names):
                rest = self.headline(estimates.subset(np.delete(cohorts, k)))
                columns |= self._part(f"without_{name}_", rest)
        return pl.DataFrame(columns)

    @property
    def _by_size(self) -> bool:
        return self.settings.scheme == "sample_size"

    def _random(self, estimates: Estimates) -> Random:
        effects = (estimates.beta, estimates.standard_error)
        if self.correlation is not None:
            return correlated_random_effects(*effects, self.correlation)
        return random_effects(*effects, self.settings.tau2, self.settings.hartung_knapp)

    def _subgroups(self, estimates: Estimates) -> dict[str, Floats]:
        parts = {name: estimates.subset(cohorts) for name, cohorts in self.groups.items()}
        columns: dict[str, Floats] = {}
        for name, part in parts.items():
            columns |= self._part(f"group_{name}_", self.headline(part))
        if self.correlation is None:
            beta, error, _ = map(
                np.column_stack, zip(*(p.pooled() for p in parts.values()), strict=True)
            )
            between = inverse_variance(beta, error)
        else:
            effects = (estimates.beta, estimates.standard_error)
            between = correlated_subgroups(*effects, self.correlation, list(self.groups.values()))
        tested = np.where(between.n_cohorts > 1, 1.0, np.nan)
        return columns | {
            "between_groups_q": between.q * tested,
            "between_groups_p_value": _p(between.q_neg_log10_p) * tested,
        }

    def _part(self, prefix: str, result: Result) -> dict[str, Floats]:
        """The columns of a result from some of the cohorts."""
        if not self._by_size:
            return self._named(prefix, result)
        z = result.beta / result.standard_error
        return {f"{prefix}z": z, f"{prefix}p_value": _p(result.neg_log10_p)}

    @staticmethod
    def _named(prefix: str, result: Result) -> dict[str, Floats]:
        return {
            f"{prefix}beta": result.beta,
            f"{prefix}standard_error": result.standard_error,
            f"{prefix}p_value": _p(result.neg_log10_p),
        }


def _p(neg_log10_p: Floats) -> Floats:
    return np.exp(-LN10 * neg_log10_p)
