#!/bin/bash
# sbatch allocation.sbatch sweep.toml
#
# Everything inside one allocation: the client and scheduler on its first node, and a worker for
# each task. Submit it from a shared folder, in a shell in which `dasksub` works.
# To choose the network: INTERFACE=ib0 sbatch ...
#
#SBATCH --job-name=dasksub
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=16
#SBATCH --mem-per-cpu=4G
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

sweep=${1:?give the sweep file}
host=()
keys=$(mktemp -d "$PWD/.dasksub-keys-XXXXXX") || exit
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$keys"' EXIT
openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=dasksub \
    -keyout "$keys/key" -out "$keys/cert" 2>/dev/null || exit
tls=(--tls-ca-file "$keys/cert" --tls-cert "$keys/cert" --tls-key "$keys/key")
shared=("${tls[@]}" --protocol tls --dashboard-address 127.0.0.1:0 --scheduler-file "$keys/place")
export DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE=False DASK_LOGGING__DISTRIBUTED=warning

if [[ $INTERFACE ]]; then
    shared+=(--interface "$INTERFACE")
else
    # Debian and Ubuntu map a host's own name to loopback; then take its first real address.
    here=$({ hostname -i; hostname -I; } | tr ' ' '\n' | grep -Em1 -v '^(127\.|$)|:')
    host=(--host "${here:-127.0.0.1}")
fi
# private_pages gives the scheduler's pages a secret, and takes the workers' pages away.
# The tls preload keeps one closed connection from breaking another.
shared+=(--preload dasksub.execution.private_pages)
dask scheduler "${shared[@]}" "${host[@]}" --port 0 --preload dasksub.execution.tls &
until address=$(grep -so 'tls://[^"]*' "$keys/place"); do
    kill -0 $! || exit
    sleep 0.2
done
srun --kill-on-bad-exit=0 --wait=0 dask worker "${shared[@]}" --no-dashboard --nthreads 1 \
    --memory-limit "${SLURM_MEM_PER_CPU:-0}MiB" --death-timeout 60 \
    --preload-nanny dasksub.execution.tls &

dasksub run "$sweep" --scheduler "$address" "${tls[@]}" &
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
