wildcard_constraints:
    job=r"\w+-[0-9a-f]+",
    chunk=r"\d+",


rule step:
    """What every rule inherits: it runs the subcommand that the plan holds under {job}."""
    input:
        wiring.needs,
    log:
        f"{LOGS}/{{job}}.log",
    # The run is started in this environment or an equivalent one, which its jobs then share.
    conda:
        "../../envs/metalloy.yaml"
    threads: wiring.threads
    resources:
        mem_mb=wiring.memory_mb,
        runtime=wiring.minutes,
    params:
        python=wiring.python,
        arguments=wiring.arguments,
    shell:
        METALLOY + " {params.arguments:q} > {log} 2>&1"
