#!/bin/bash
# Trains on a Slurm cluster, and continues after preemption or the time limit. It takes the
# arguments of `python -m skeljax.train`, and sbatch's own options override those below:
#
#   sbatch --nodes=2 scripts/slurm.sh --config=configs/tefv.py:ntu120_xsub --source=/data/ntu
#
# Submit it with the Python environment active. It has not been run on a real cluster.
#
#SBATCH --job-name=skeljax
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=16
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

# One process drives all of a node's GPUs. Under Slurm, JAX would otherwise take only one.
JAX_LOCAL_DEVICE_IDS=$(seq -s, 0 $((${SLURM_GPUS_ON_NODE:-1} - 1)))
export JAX_LOCAL_DEVICE_IDS
export SRUN_CPUS_PER_TASK=${SLURM_CPUS_PER_TASK:-1}  # some versions of srun do not inherit it

# Only this signal means that time is nearly up: srun's status is 143 after a failed task too.
# Slurm itself requeues a preempted job.
time_is_up=false
stop_training() {
    time_is_up=true
    scancel --signal=TERM "$SLURM_JOB_ID"  # reaches the tasks, which save, and not this shell
}
trap stop_training USR1

# A shell runs a trap only between commands or in `wait`, which the signal then ends early.
srun --kill-on-bad-exit=1 python -m skeljax.train "$@" &
launcher=$!
wait $launcher
status=$?
if $time_is_up; then
    wait $launcher
    status=$?
    if [ $status -ne 0 ]; then
        scontrol requeue "$SLURM_JOB_ID"
    fi
fi
exit $status
