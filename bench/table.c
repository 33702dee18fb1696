#include "bench/operations.h"
#include "bench/report.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

void table_begin(const setup *s) {
    const options *o = s->options;
    printf("# %d rank%s on %s, %s kernels, %s buffers, %d thread%s a rank%s\n", s->job->size,
           s->job->size > 1 ? "s" : "", s->group.name, s->library.kernels,
           o->shared ? "node-shared" : "private", s->group.threads, s->group.threads > 1 ? "s" : "",
           s->group.eager ? ", an eager group" : "");
    for (size_t i = 0; i < o->contender_count; i++) {
        if (s->versions[i]) {
            printf("# %s: %s\n", o->contenders[i]->name, s->versions[i]);
        }
    }
    static const char *const whose[] = {[OF_RANK_0] = "on rank 0",
                                        [OF_ALL_RANKS] = "averaged over the ranks",
                                        [OF_FASTEST_RANK] = "on the fastest rank",
                                        [OF_SLOWEST_RANK] = "on the slowest rank"};
    printf("# Times are medians of %zu turns, %s%s.\n", o->turns, whose[o->average],
           o->timed_barrier ? ", and include a barrier after each call" : "");
    puts("# A speedup is the rival's time over collshim's.");
}

void table_begin_sweep(const setup *s, const bench_call *call) {
    const options *o = s->options;
    printf("#\n# %s\n#%10s %10s %11s %7s %4s %10s %7s %7s %6s", call->operation->name, "size",
           "count", "type", "redop", "root", "time", "algbw", "busbw", "#wrong");
    for (size_t i = 1; i < o->contender_count; i++) {
        printf(" %10s %7s", o->contenders[i]->name, "speedup");
    }
    if (o->shows_timestamps) {
        printf(" %19s", "timestamp");
    }
    printf("\n#%10s %10s %24s %10s %7s %7s", "(B)", "(elements)", "", "(us)", "(GB/s)", "(GB/s)");
    for (size_t i = 1; i < o->contender_count; i++) {
        printf(" %*s", i == 1 ? 17 : 18, "(us)");
    }
    putchar('\n');
}

static void print_rival(const result *rival, const result *ours) {
    if (!rival->ran) {
        printf(" %10s %7s", "-", "-");
    } else if (rival->wrong) {
        printf(" %10.3f %7s", rival->median * 1e6, "wrong");
    } else {
        printf(" %10.3f %6.2fx", rival->median * 1e6, rival->median / ours->median);
    }
}

static void print_timestamp(void) {
    const time_t now = time(NULL);
    struct tm local;
    char text[32];
    strftime(text, sizeof text, "%F %T", localtime_r(&now, &local));
    printf(" %s", text);
}

void table_row(const setup *s, const bench_call *call, const result *results) {
    const options *o = s->options;
    char root[16] = "-", wrong[24] = "N/A";
    if (call->operation->rooted) {
        snprintf(root, sizeof root, o->root == ROTATING_ROOT ? "each" : "%d", call->root);
    }
    if (o->checked_calls) {
        snprintf(wrong, sizeof wrong, "%" PRIu64, results[0].wrong);
    }
    const double rate = (double)call->bytes / results[0].median * 1e-9;
    printf("%11zu %10zu %11s %7s %4s %10.3f %7.2f %7.2f %6s", call->bytes, call->count,
           collshim_dtype_name(call->dtype),
           bench_reduces(call) ? collshim_redop_name(call->redop) : "none", root,
           results[0].median * 1e6, rate, rate * bus_factor(call), wrong);
    for (size_t i = 1; i < o->contender_count; i++) {
        print_rival(&results[i], &results[0]);
    }
    if (o->shows_timestamps) {
        print_timestamp();
    }
    putchar('\n');
    fflush(stdout);
}

void table_end_sweep(const setup *s, const summary *summaries) {
    for (size_t i = 1; i < s->options->contender_count; i++) {
        const summary *sum = &summaries[i];
        if (sum->sizes) {
            printf("# Speedup over %s: geometric mean %.2fx, worst %.2fx at %zu B\n",
                   s->options->contenders[i]->name, exp(sum->log_sum / (double)sum->sizes),
                   sum->worst, sum->worst_bytes);
        }
    }
}

void table_end(const setup *s, int64_t peak_bytes_beyond_buffers) {
    if (s->options->shows_memory) {
        printf("#\n# Memory of a rank: two buffers of %zu B, and at most %.1f MiB more\n",
               s->options->max_bytes, (double)peak_bytes_beyond_buffers * 0x1p-20);
    }
}
