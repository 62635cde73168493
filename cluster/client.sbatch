#!/bin/bash
# sbatch client.sbatch sweep.toml slurm.toml
#
# A small, long job that holds the client and the scheduler. The workers are jobs of their own.
# Submit it from a shell in which `dasksub` works.
#
#SBATCH --job-name=dasksub-client
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --time=24:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

dasksub run "${1:?give the sweep file}" --cluster "${2:?give the cluster profile}" &
run=$!

# USR1 announces the wall time, and only then is the job queued again; scancel sends TERM.
trap 'out_of_time=1; kill -TERM $run' USR1
trap 'kill -TERM $run' TERM
while kill -0 $run 2>/dev/null; do wait $run; done
wait $run
status=$?

if [[ $out_of_time && $status -ge 128 ]]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
