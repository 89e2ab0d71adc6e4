# Pool one trait's cohort tables and outside summary files.
use rule step as pool with:
    localrule: wiring.is_tiny("pool")
    output:
        touch(f"{RECEIPTS}/pool/{{job}}"),
    log:
        f"{LOGS}/pool/{{job}}.log",
