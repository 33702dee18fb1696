#!/bin/bash
# Checks the allocation, and then runs a program on it with srun.
# usage: sbatch [--nodes=N] srun.sbatch PROGRAM [ARGUMENT...]
#SBATCH --job-name=collshim
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=1
#SBATCH --time=00:10:00

export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
export COLLSHIM_TRACE_DIR=traces-$SLURM_JOB_ID # written only if the job fails

# pmix suits Open MPI, and pmi2 MPICH. With --mpi=none the nodes talk over Gloo.
launch=(srun --mpi="${SLURM_MPI_TYPE:-pmix}" --cpus-per-task="$SLURM_CPUS_PER_TASK")

"${launch[@]}" collshim doctor || [ $? = 3 ] || exit # 3: only warnings
"${launch[@]}" "$@"
