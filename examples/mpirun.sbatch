#!/bin/bash
# Runs a program with mpirun, which takes the hosts and the number of ranks from Slurm.
# usage: sbatch [--nodes=N] mpirun.sbatch PROGRAM [ARGUMENT...]
#SBATCH --job-name=collshim
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=1
#SBATCH --time=00:10:00

export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK

# Left alone, Open MPI may bind a rank and all its threads to one core.
mpirun --bind-to none "$@"
