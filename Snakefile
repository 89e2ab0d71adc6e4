"""Cohort fits, pooling, the joint fit and the report: snakemake --configfile CONFIG"""

from snakemake.utils import min_version

from metalloy.workflow.jobs import CHUNKS, LOGS, RECEIPTS
from metalloy.workflow.wiring import METALLOY, Wiring

min_version("9.27")

# Validates the config, checks every input and locks the output folder.
wiring = Wiring(workflow, config)


workdir: wiring.outdir


onstart:
    wiring.begin()


onsuccess:
    wiring.end()


include: "workflow/rules/common.smk"
include: "workflow/rules/cohorts.smk"
include: "workflow/rules/pool.smk"
include: "workflow/rules/joint.smk"
include: "workflow/rules/report.smk"


rule results:
    input:
        wiring.receipts,


rule all:
    """Print the findings, and fail if one says that a pooled result is wrong."""
    default_target: True
    localrule: True
    input:
        wiring.receipts,
    log:
        f"{LOGS}/verdict.log",
    conda:
        "envs/metalloy.yaml"
    params:
        python=wiring.python,
        diagnostics=lambda wildcards: wiring.plan.diagnostics,
    shell:
        METALLOY + " verdict {params.diagnostics:q} 2>&1 | tee {log}"
