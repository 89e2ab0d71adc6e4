# List a data set's variants, with their places in its files.
use rule step as catalogue with:
    localrule: wiring.is_tiny("catalogue")
    output:
        touch(f"{RECEIPTS}/catalogue/{{job}}"),
    log:
        f"{LOGS}/catalogue/{{job}}.log",


# Fit the cohorts and traits that share a data set, on one slice of its variants.
use rule step as assoc with:
    output:
        temp(f"{CHUNKS}/assoc/{{job}}/{{chunk}}"),
    log:
        f"{LOGS}/assoc/{{job}}.{{chunk}}.log",


# Join the chunks of the cohort fits, or of the joint fit, into tables.
use rule step as gather with:
    localrule: wiring.is_tiny("gather")
    output:
        touch(f"{RECEIPTS}/gather/{{job}}"),
    log:
        f"{LOGS}/gather/{{job}}.log",
