# Refit the top hits and a random sample with statsmodels.
use rule step as self_check with:
    localrule: wiring.is_tiny("self_check")
    output:
        touch(f"{RECEIPTS}/self_check/{{job}}"),
    log:
        f"{LOGS}/self_check/{{job}}.log",


# Diagnose the cohorts, form loci and write the report.
use rule step as report with:
    localrule: wiring.is_tiny("report")
    output:
        touch(f"{RECEIPTS}/report/{{job}}"),
    log:
        f"{LOGS}/report/{{job}}.log",
