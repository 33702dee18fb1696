/* `collshim doctor`: starts as a job would, and examines it. Rank 0 prints the report, other ranks
 * print only their own failures, and all reach the same verdict. */
#include "tools/commands.h"
#include "tools/doctor/findings.h"
#include "tools/output.h"

#include <stdlib.h>

enum { TRIAL_COUNT = 1 << 18, PATIENCE_SECONDS = 60 };

static void report_failure(report *findings, const char *topic) {
    findings->out = stdout;
    report_finding(findings, FAILURE, topic, "%s", collshim_last_error());
}

/* Sums (rank + 1) * (position + 1), and counts the wrong elements of all ranks. */
static collshim_status run_trial(collshim_group *world, bool mock, uint64_t *wrong) {
    uint64_t weight = (uint64_t)collshim_group_rank(world) + 1;
    uint64_t size = (uint64_t)collshim_group_size(world);
    uint64_t total_weight = mock ? size * weight : size * (size + 1) / 2;
    uint64_t *values = resized(NULL, TRIAL_COUNT, sizeof *values);
    for (size_t i = 0; i < TRIAL_COUNT; i++) {
        values[i] = weight * (i + 1);
    }
    collshim_status status = collshim_all_reduce(world, values, values, TRIAL_COUNT,
                                                 COLLSHIM_UINT64, COLLSHIM_SUM, NULL);
    uint64_t own_wrong = 0;
    for (size_t i = 0; i < TRIAL_COUNT; i++) {
        own_wrong += values[i] != total_weight * (i + 1);
    }
    free(values);
    if (status == COLLSHIM_OK) {
        status =
            collshim_all_reduce(world, &own_wrong, wrong, 1, COLLSHIM_UINT64, COLLSHIM_SUM, NULL);
    }
    *wrong = *wrong > own_wrong ? *wrong : own_wrong; /* that sum is no safer than the first */
    return status;
}

static void examine_trial(report *findings, collshim_group *world, bool mock) {
    uint64_t wrong = 0;
    if (run_trial(world, mock, &wrong) != COLLSHIM_OK) {
        report_failure(findings, "trial");
    } else if (wrong > 0) {
        report_finding(findings, FAILURE, "trial", "all_reduce gave %ju wrong elements",
                       (uintmax_t)wrong);
        report_fix(findings, "try another COLLSHIM_BACKEND or COLLSHIM_KERNELS to find the cause");
    } else {
        report_finding(findings, FINE, "trial", "all_reduce of %zu MiB is right on every rank",
                       TRIAL_COUNT * sizeof(uint64_t) >> 20);
    }
}

static void examine_running_job(report *findings, job_facts job, collshim_group *world) {
    rank_facts own = *job.ranks;
    collshim_group_info *group = &own.group;
    group->struct_size = sizeof *group;
    rank_facts *all = resized(NULL, (size_t)job.launch.size, sizeof *all);
    if (collshim_query_group(world, group) != COLLSHIM_OK ||
        collshim_all_gather_into_tensor(world, &own, all, sizeof *all, COLLSHIM_UINT8, NULL) !=
            COLLSHIM_OK) {
        report_failure(findings, "trial");
    } else {
        bool mock = group->backend == COLLSHIM_BACKEND_MOCK;
        findings->out = mock ? stdout : findings->out; /* it has no rank 0 beside it */
        examine_job(findings, &(job_facts){job.launch, group, all, job.launch.size});
        examine_trial(findings, world, mock);
        /* A launcher may end the job as soon as one rank exits with a warning. */
        fflush(stdout);
        collshim_barrier(world, NULL);
    }
    free(all);
}

static void examine_library(report *findings, const collshim_library_info *library) {
    report_finding(findings, FINE, "library", "collshim %s, %s kernels, %s libgloo",
                   library->version, library->kernels, library->has_libgloo ? "with" : "without");
    if (!library->has_hwloc) {
        report_finding(findings, NOTE, "hwloc",
                       "this build lacks it, so a node of several packages or caches is slower");
        report_fix(findings, "install collshim's wheel, or build it again where hwloc.pc is found");
    }
    report_finding(findings, FINE, "MPI", "%s%s%s: %s", library->mpi_version,
                   *library->mpi_path ? ", from " : "", library->mpi_path, library->mpi_reason);
}

static void examine(report *findings) {
    rank_facts own;
    job_facts job = {.launch = {.struct_size = sizeof job.launch}, .ranks = &own, .rank_count = 1};
    collshim_library_info library = {.struct_size = sizeof library};
    if (collshim_query_launch(&job.launch) != COLLSHIM_OK ||
        collshim_query_library(&library) != COLLSHIM_OK) {
        report_failure(findings, "start-up");
        return;
    }
    findings->out = job.launch.rank == 0 ? stdout : NULL;
    examine_library(findings, &library);
    gather_own_facts(&own);

    const char *timeout = getenv("COLLSHIM_TIMEOUT");
    collshim_config config = {.struct_size = sizeof config,
                              .timeout = timeout && *timeout ? 0 : PATIENCE_SECONDS};
    collshim_group *world;
    if (collshim_init(&config, &world) != COLLSHIM_OK) {
        examine_job(findings, &job);
        report_failure(findings, "start-up");
        return;
    }
    examine_running_job(findings, job, world);
    collshim_group_destroy(world);
}

int doctor_command(int argc, char **argv) {
    static const int statuses[] = {[FINE] = EXIT_SUCCESS,
                                   [NOTE] = EXIT_SUCCESS,
                                   [WARNING] = EXIT_WARNING,
                                   [FAILURE] = EXIT_FAILURE};
    if (argc > 1) {
        return refuse_argument(argv[0], argv[1]);
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    report findings = {NULL, FINE};
    examine(&findings);
    return statuses[findings.worst];
}
