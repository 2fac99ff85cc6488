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
#SBATCH --signal=TERM@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

# One process drives all of a node's GPUs. Under Slurm, JAX would otherwise take only one.
JAX_LOCAL_DEVICE_IDS=$(seq -s, 0 $((${SLURM_GPUS_ON_NODE:-1} - 1)))
export JAX_LOCAL_DEVICE_IDS
export SRUN_CPUS_PER_TASK=${SLURM_CPUS_PER_TASK:-1}  # some versions of srun do not inherit it

srun --kill-on-bad-exit=1 python -m skeljax.train "$@"
status=$?

# SIGTERM ended the training alone, so the time limit is near. scancel ends this script too.
if [ $status -eq 143 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
