"""Unmodified MPI programs under `collshim run --mpi`: what is served, and that it is right."""

import itertools

import jobs
import pytest
from jobs import needs_x86
from mpi_programs import ALL_MPIS, RUN, SYSTEM_MPIS, build, launch, report, routines, run

SERVED = {
    "Barrier",
    "Bcast",
    "Reduce",
    "Allreduce",
    "Gather",
    "Scatter",
    "Allgather",
    "Allgatherv",
    "Alltoall",
    "Alltoallv",
    "Reduce_scatter",
    "Reduce_scatter_block",
}
HABITS = [
    "senders_do_not_wait",
    "irecv_then_barrier",
    "communicators_come_and_go",
    "intercommunicator",
    "bad_arguments_get_mpis_errors",
    "from_another_thread",
    "collective_in_finalize",
    "collective_in_free",
    "large_counts",
    "wait_stays_awake",
]


@pytest.mark.parametrize("mpi", ALL_MPIS)
def test_results_are_those_of_the_mpi_underneath(mpi):
    ranks = 3 if mpi == "openmpi4" else 2  # MPICH spins, and needs a core for each
    job = run("results.c", mpi=mpi, ranks=ranks).succeeded()
    assert len(job.lines("passed")) == 2 * ranks
    assert routines(job, "served") == SERVED
    assert routines(job, "unchecked") == {"Barrier"}  # which earned the second communicator a group
    job.says("no such reduction", "no such collective", "a datatype that needs packing")


def test_between_nodes_mpi_moves_the_bytes():
    job = run("results.c", "world", ranks=3, hosts=2).succeeded()
    assert not routines(job, "served") and not routines(job, "unchecked")
    assert routines(job, "checked") >= SERVED - {"Barrier"}


def test_between_nodes_the_user_can_have_collshim_move_them():
    job = run(
        "results.c", "world", ranks=3, hosts=2, OMPI_MCA_mca_base_env_list="COLLSHIM_SERVE= All "
    )
    assert routines(job.succeeded(), "served") == SERVED - {"Barrier"}


def test_between_nodes_a_tuning_file_or_an_algorithm_chooses_calls(tmp_path):
    (tmp_path / "tuning").write_text("collshim-tuning = 1\nall_reduce 0-4K = auto\nend\n")
    settings = f"COLLSHIM_TUNING={tmp_path}/tuning;COLLSHIM_ALGORITHM=all_gather=bruck_all_gather"
    job = run("results.c", "world", hosts=2, OMPI_MCA_mca_base_env_list=settings).succeeded()
    assert routines(job, "served") == {"Allreduce", "Allgatherv"}
    assert "several nodes" in "".join(job.lines("MPI_Allreduce"))


@pytest.mark.parametrize(
    ("variables", "reason"),
    [({"COLLSHIM_SERVE": "none"}, "COLLSHIM_SERVE is none"), ({"MV2_USE_CUDA": 1}, "GPU memory")],
)
def test_checking_alone(variables, reason):
    job = run("results.c", "world", **variables).succeeded().says(reason)
    assert not routines(job, "served") and not routines(job, "unchecked")


@pytest.mark.parametrize(
    ("mpi", "ranks", "hosts"),
    [
        ("openmpi4", 2, 1),
        ("openmpi4", 3, 1),
        ("openmpi4", 2, 2),
        ("openmpi4", 3, 2),
        ("mpich4", 2, 1),
        ("mpich", 2, 2),
        ("openmpi", 2, 1),
    ],
)
def test_what_runs_on_plain_mpi_runs(mpi, ranks, hosts):
    job = run("habits.c", " ".join(HABITS), mpi=mpi, ranks=ranks, hosts=hosts).succeeded()
    assert job.lines("passed") == sorted(f"passed {habit};" for habit in HABITS * ranks)
    assert job.lines("at the end") == [f"at the end the sum is {ranks};"] * ranks
    assert report(job)["Allgatherv", "served" if hosts == 1 else "checked"] == ranks
    job.says("on an intercommunicator", "had been used little", "was being freed")


@pytest.mark.parametrize("hosts", [1, 2])
def test_threads_make_their_groups_at_once(hosts):
    job = run("habits.c", "threads", hosts=hosts, OMPI_MCA_mca_base_env_list="THREAD_MULTIPLE=1")
    assert report(job.succeeded())["Allreduce", "served" if hosts == 1 else "checked"] > 1000


@pytest.mark.parametrize(
    ("mpi", "interface"),
    [
        *itertools.product(SYSTEM_MPIS, ["MPIF_H", "USE_MPI", "USE_MPI_F08"]),
        pytest.param("impi", "USE_MPI", marks=needs_x86),
    ],
)
def test_fortran(mpi, interface):
    flags = f"-D{interface} -fallow-argument-mismatch -w"
    job = run("bindings.F90", mpi=mpi, flags=flags).succeeded()
    assert report(job) == {(name, "served"): 2 for name in SERVED} | {("Allreduce", "checked"): 2}
    job = run("bindings.F90", "differently", mpi=mpi, flags=flags)
    job.says("rank 0 called MPI_Barrier()", "rank 1 called MPI_Allreduce(float64, 3, sum)")
    # MPICH 4.2's mpiexec often exits with 0 when two ranks abort at once, in any program.
    if mpi == "mpich4" and "4.2." in jobs.run("mpichversion --version").succeeded().output:
        job.says("Abort(")
    else:
        job.failed()


def test_an_error_handler_that_jumps_out():
    run("habits.c", "handler_that_never_returns").succeeded()


def test_a_communicator_with_a_spawned_child():
    job = run("habits.c", "spawn", OMPI_MCA_btl_tcp_if_include="lo")  # two jobs talk over TCP
    job.succeeded().says("ranks of another MPI_COMM_WORLD")
    assert len(job.lines("passed")) == 3


def test_a_program_in_the_current_folder_is_found_as_by_mpirun(tmp_path):
    command = f"cp {build('mismatch.c')} solver && mpirun -n 2 {RUN} --report solver barrier"
    assert report(jobs.run(command, cwd=tmp_path).succeeded()) == {("Barrier", "served"): 2}


def test_ld_preload_and_a_wrapper_script():
    library = "$(python -c 'from collshim._library import NATIVE; print(NATIVE)')/lib"
    program = f'sh -c "ls >/dev/null && exec {build("habits.c")} large_counts"'
    command = f'mpirun -n 2 -x LD_PRELOAD="{library}/libcollshim-pmpi.so" {program}'
    assert not report(jobs.run(command).succeeded())
    assert report(jobs.run(command, COLLSHIM_REPORT=" Yes").succeeded()) == {
        ("Allgatherv", "served"): 2
    }


def test_it_needs_no_python_and_works_from_a_folder_with_a_space(package_copy):
    (package_copy / "collshim/_native").rename(package_copy / "a b")
    program = f"{build('habits.c')} large_counts"
    command = f'mpirun -n 2 env PATH=/nonexistent "$PWD/a b/bin/"{RUN} --report {program}'
    assert routines(jobs.run(command, cwd=package_copy).succeeded(), "served") == {"Allgatherv"}


def test_under_slurm():
    command = f"with-slurm srun --mpi=pmix -n 2 {RUN} --report {build('habits.c')} large_counts"
    assert routines(jobs.run(command).succeeded(), "served") == {"Allgatherv"}


def test_one_rank():
    job = jobs.run(f"{RUN} --report {build('mismatch.c')} allreduce").succeeded()
    assert report(job) == {("Allreduce", "unchecked"): 1}


def test_a_profiler_behind_it_still_starts():
    profiler = build("profiler.c", flags="-shared -fPIC")
    command = f"mpirun -n 2 -x LD_PRELOAD={profiler} {RUN} --report {build('mismatch.c')} allreduce"
    job = jobs.run(command).succeeded()
    assert job.lines("profiler") == ["profiler started;"] * 2
    assert report(job) == {("Allreduce", "served"): 2}


def test_a_serial_programs_stubs_are_left_alone(tmp_path):
    (tmp_path / "stubs.c").write_text(
        "int MPI_Init() { return 3; } int MPI_Barrier() { return 4; }"
    )
    main = "int MPI_Init(), MPI_Barrier(); int main() { return MPI_Init(0, 0) + MPI_Barrier(0); }"
    (tmp_path / "main.c").write_text(main)
    make = "cc -shared -fPIC stubs.c -o stubs.so && cc main.c ./stubs.so -o main"
    assert jobs.run(f"{make} && {RUN} ./main", cwd=tmp_path).status == 7


@pytest.mark.parametrize("first", ["import mpi4py.MPI", "pass"])
def test_a_program_that_uses_collshim_itself(first):
    script = (
        f"{first}\nimport collshim, numpy\nx = numpy.ones(1 << 15, 'int32')\n"
        "collshim.init(backend='mpi').all_reduce(x, x)\nprint(f'sum {x[-1]};', end='')"
    )
    job = jobs.run(f'{launch("openmpi4", 2)} {RUN} python -c "$script"', script=script)
    assert job.succeeded().output.count("sum 2;") == 2


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("--mpi", 2, "goes between the launcher and the program"),
        ("--mpi mpirun.openmpi -n 2 true", 2, "goes between the launcher and the program"),
        ("--nccl --mpi true", 2, "takes only --report, and not --nccl"),
        ("--report --mpi -- ./absent", 127, "cannot run ./absent: No such file"),
    ],
)
def test_usage(words, status, message):
    assert jobs.run(f"collshim run {words}").says(message).status == status
