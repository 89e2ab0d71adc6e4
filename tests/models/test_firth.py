import numpy as np
import pgenlib
import polars as pl

from metalloy.models.base import Status
from metalloy.models.logistic import LogisticModel
from scripts.reference.firth.make import STORED, rare_study


def test_firth_agrees_with_plink2(tmp_path):
    study = rare_study(tmp_path)
    samples = pl.read_csv(study.phenotypes, separator="\t")
    plink = pl.read_csv(STORED, separator="\t", null_values="NA")
    genotypes = np.empty((len(plink), len(samples)), np.int8)
    pgenlib.PgenReader(bytes(study.bed), len(samples)).read_range(0, len(plink), genotypes)
    model = LogisticModel(samples[study.covariates].to_numpy(), samples["disease"].to_numpy() == 2)
    fits = model.likelihood(genotypes).fit()

    firth = fits.status == Status.FIRTH
    assert firth.sum() > 20
    assert np.array_equal(firth, plink["FIRTH?"] == "Y")
    np.testing.assert_allclose(fits.beta, np.log(plink["OR"].to_numpy()), atol=1e-3)
    np.testing.assert_allclose(fits.standard_error, plink["LOG(OR)_SE"], rtol=1e-3)
