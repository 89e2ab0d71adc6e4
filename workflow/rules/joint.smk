# Fit all cohorts' individual data at once, on one part of the genome.
use rule step as joint with:
    output:
        temp(f"{CHUNKS}/joint/{{job}}/{{chunk}}"),
    log:
        f"{LOGS}/joint/{{job}}.{{chunk}}.log",


# Set the meta-analysis beside the joint fit.
use rule step as compare with:
    localrule: wiring.is_tiny("compare")
    output:
        touch(f"{RECEIPTS}/compare/{{job}}"),
    log:
        f"{LOGS}/compare/{{job}}.log",


# Fit the hits again, with effects that vary between cohorts.
use rule step as mixed with:
    localrule: wiring.is_tiny("mixed")
    output:
        touch(f"{RECEIPTS}/mixed/{{job}}"),
    log:
        f"{LOGS}/mixed/{{job}}.log",
