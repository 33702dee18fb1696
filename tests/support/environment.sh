# shellcheck shell=bash disable=SC2154 # the caller sets srcdir
# Sourced before a job is started, with $srcdir naming the top source folder. Lets mpirun run as
# root, without ssh, and with more ranks than cores. MPICH needs none of it.
export PATH=$srcdir/tests/cluster:$PATH
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_mpi_yield_when_idle=1

# Open MPI 4
export OMPI_MCA_plm=isolated OMPI_MCA_rmaps_base_oversubscribe=1
export OMPI_MCA_hwloc_base_binding_policy=none
# Open MPI 5
export PRTE_MCA_plm_ssh_agent=false PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export PRTE_MCA_hwloc_default_binding_policy=none

# Looking for a fabric that is not there costs each job a fifth of a second.
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=^openib,ofi,uct
