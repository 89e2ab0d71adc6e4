# Used by `metalloy run CONFIG --profile slurm`, which also puts bin/ on the PATH.
executor: slurm
jobs: 200
local-cores: 2
keep-going: true
latency-wait: 60

# Each retry asks for more memory and time. Slurm itself must not restart the job as well.
retries: 3
slurm-no-requeue: true

# sacct, the default, needs an accounting database.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 5
seconds-between-status-checks: 5

# As a script, a job's command passes through one shell fewer.
slurm-pass-command-as-script: true
