#!/usr/bin/env bash
# From a built checkout that all nodes see: sbatch examples/cluster.sbatch
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --time=30
#SBATCH --job-name=vrank

# Open MPI starts under srun through PMIx; MPICH through --mpi=pmi2.
VRANK_BUILD=$PWD/build VRANK_REPORTS=cluster-reports-$SLURM_JOB_ID scripts/test-cluster srun --mpi=pmix
