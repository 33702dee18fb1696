noinst_PROGRAMS += examples/all_reduce examples/mismatch
examples_all_reduce_LDADD = libcollshim.la
examples_all_reduce_LDFLAGS = -no-install
examples_mismatch_LDADD = libcollshim.la
examples_mismatch_LDFLAGS = -no-install
EXTRA_DIST += examples/hostfile examples/mpirun.sbatch examples/srun.sbatch
