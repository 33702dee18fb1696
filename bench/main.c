/* collshim-bench: times the collectives against MPI and other rivals in one job. */
#include "bench/data.h"
#include "bench/mpi/loader.h"
#include "bench/operations.h"
#include "bench/options/parse.h"
#include "bench/report.h"
#include "bench/support.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096 };

typedef struct session {
    setup setup;
    FILE *json;
    char *send, *recv;
    size_t rows;
    uint64_t wrong;
} session;

/* collshim comes first, since it knows what an MPI needs to start under another's launcher. */
static void join(const options *o, bench_job *job) {
    job->group = create_world(o->threads, o->eager);
    if (job->has_mpi) {
        job_mpi()->start();
    }
    job->rank = collshim_group_rank(job->group);
    job->size = collshim_group_size(job->group);
}

/* Sizes that suit a GPU may not fit here, and malloc() does not say so before the kernel kills. */
static void require_memory(const setup *s) {
    const double present = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    const double needed = 2 * (double)s->options->max_bytes * s->job->size / s->group.nodes;
    if (needed > present) {
        die("the buffers of a node's ranks need %.1f GiB, and this one has %.1f GiB; lower -e",
            needed * 0x1p-30, present * 0x1p-30);
    }
}

/* With room for one element per rank, however small the sizes asked for. */
static char *create_buffer(const options *o, const bench_job *job) {
    const size_t bytes = o->max_bytes + ((size_t)job->size + o->offset_elements) * LARGEST_ELEMENT;
    void *buffer = NULL;
    if (o->shared) {
        require(collshim_buffer_create(job->group, bytes, &buffer));
    } else if (posix_memalign(&buffer, PAGE_BYTES, bytes) != 0) {
        die("no memory for a buffer of %zu bytes; lower -e", bytes);
    }
    return memset(buffer, 0, bytes);
}

static void destroy_buffer(const options *o, char *buffer) {
    if (o->shared) {
        require(collshim_buffer_destroy(buffer));
    } else {
        free(buffer);
    }
}

static void open_session(session *s, const options *o, const bench_job *job) {
    *s = (session){.setup = {.options = o, .job = job}};
    if (job->rank == 0 && o->json_path) {
        s->json = fopen(o->json_path, "w");
        if (!s->json) {
            die("cannot write %s: %s", o->json_path, strerror(errno));
        }
    }
    s->setup.group.struct_size = sizeof s->setup.group;
    s->setup.library.struct_size = sizeof s->setup.library;
    require(collshim_query_group(job->group, &s->setup.group));
    require(collshim_query_library(&s->setup.library));
    require_memory(&s->setup);
    for (size_t i = 0; i < o->contender_count; i++) {
        s->setup.versions[i] = o->contenders[i]->open ? o->contenders[i]->open(job) : NULL;
    }
    s->send = create_buffer(o, job);
    s->recv = create_buffer(o, job);
    if (job->rank == 0) {
        table_begin(&s->setup);
    }
    if (s->json) {
        json_begin(s->json, &s->setup);
    }
}

/* The most memory that any rank has held, apart from its two buffers. */
static int64_t peak_bytes_beyond_buffers(const setup *s) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    int64_t bytes = (int64_t)usage.ru_maxrss * 1024 - 2 * (int64_t)s->options->max_bytes;
    require(
        collshim_all_reduce(s->job->group, &bytes, &bytes, 1, COLLSHIM_INT64, COLLSHIM_MAX, NULL));
    return bytes;
}

static void close_session(session *s) {
    const options *o = s->setup.options;
    const int64_t peak_bytes = peak_bytes_beyond_buffers(&s->setup);
    for (size_t i = 0; i < o->contender_count; i++) {
        if (o->contenders[i]->close) {
            o->contenders[i]->close();
        }
    }
    destroy_buffer(o, s->send);
    destroy_buffer(o, s->recv);
    if (s->setup.job->rank == 0) {
        table_end(&s->setup, peak_bytes);
    }
    if (s->json) {
        json_end(s->json, peak_bytes);
        const bool failed = ferror(s->json);
        if (fclose(s->json) != 0 || failed) {
            die("cannot write %s: %s", o->json_path, strerror(errno));
        }
    }
}

static void add_to_summary(summary *sum, double speedup, size_t bytes) {
    if (sum->sizes++ == 0 || speedup < sum->worst) {
        sum->worst = speedup;
        sum->worst_bytes = bytes;
    }
    sum->log_sum += log(speedup);
}

static void measure_row(session *s, const bench_call *call, summary *summaries) {
    const options *o = s->setup.options;
    result results[MAX_CONTENDERS] = {0};
    measure(o, call, results);
    for (size_t i = 1; i < o->contender_count; i++) {
        if (results[i].ran && !results[i].wrong) {
            add_to_summary(&summaries[i], results[i].median / results[0].median, call->bytes);
        }
    }
    if (call->job->rank == 0) {
        table_row(&s->setup, call, results);
    }
    if (s->json) {
        json_row(s->json, &s->setup, call, results, s->rows == 0);
    }
    s->wrong += results[0].wrong;
    s->rows++;
}

static bool is_supported(const bench_call *call) {
    collshim_capability capability = {.struct_size = sizeof capability};
    require(collshim_query_capability(COLLSHIM_BACKEND_AUTO, call->operation->id, call->dtype,
                                      call->redop, &capability));
    if (capability.support == COLLSHIM_SUPPORT_NONE && call->job->rank == 0) {
        printf("#\n# %s(%s, %s) is unsupported: %s\n", call->operation->name,
               collshim_dtype_name(call->dtype), collshim_redop_name(call->redop),
               capability.detail);
    }
    return capability.support != COLLSHIM_SUPPORT_NONE;
}

static size_t next_size(const options *o, size_t bytes) {
    if (o->step_bytes) {
        return bytes + o->step_bytes;
    }
    return bytes ? bytes * o->step_factor : 1;
}

/* Sizes that round to the same count are measured once. */
static void sweep_sizes(session *s, bench_call call) {
    const options *o = s->setup.options;
    summary summaries[MAX_CONTENDERS] = {0};
    if (call.job->rank == 0) {
        table_begin_sweep(&s->setup, &call);
    }
    size_t last_count = SIZE_MAX;
    for (size_t bytes = o->min_bytes; bytes <= o->max_bytes; bytes = next_size(o, bytes)) {
        call = call_of_size(call, bytes);
        if (call.count != last_count) {
            measure_row(s, &call, summaries);
        }
        last_count = call.count;
    }
    if (call.job->rank == 0) {
        table_end_sweep(&s->setup, summaries);
    }
}

static void sweep_roots(session *s, bench_call call) {
    const int root = s->setup.options->root;
    const int sweeps = root == EVERY_ROOT && call.operation->rooted ? call.job->size : 1;
    for (int i = 0; i < sweeps; i++) {
        call.root = root < 0 ? i : root;
        sweep_sizes(s, call);
    }
}

static void sweep_types(session *s, const bench_operation *operation) {
    const options *o = s->setup.options;
    bench_call call = {.job = s->setup.job, .operation = operation};
    call.send = s->send;
    call.recv = s->recv;
    const unsigned redops = bench_reduces(&call) ? o->redops : 1U << COLLSHIM_SUM;
    for (call.dtype = 0; collshim_dtype_name(call.dtype); call.dtype++) {
        for (call.redop = 0; collshim_redop_name(call.redop); call.redop++) {
            if ((o->dtypes >> call.dtype & 1) && (redops >> call.redop & 1) &&
                is_supported(&call)) {
                sweep_roots(s, call);
            }
        }
    }
}

int main(int argc, char **argv) {
    collshim_launch_info launch = {.struct_size = sizeof launch};
    require(collshim_query_launch(&launch));
    bench_job job = {.rank = launch.rank, .size = launch.size, .has_mpi = launch.mpi_job};
    const options o = parse_options(argc, argv, &job);
    join(&o, &job);

    session s;
    open_session(&s, &o, &job);
    for (int i = 0; operation_at(i); i++) {
        if (o.operations >> i & 1) {
            sweep_types(&s, operation_at(i));
        }
    }
    close_session(&s);

    const bool passed = s.rows > 0 && s.wrong == 0;
    if (!passed && job.rank == 0) {
        fprintf(stderr, "collshim-bench: %s\n",
                s.rows ? "collshim gave wrong results" : "none of these calls is supported");
    }
    require(collshim_group_destroy(job.group));
    if (job.has_mpi) {
        job_mpi()->finish();
    }
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
