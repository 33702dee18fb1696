/* scripts/layers, on a copy of the sources that breaks one rule. */
#include "tests/launch/needs.h"

static job_result check_after(const char *change) {
    return job_run(
        "cd \"$srcdir\" && cp -r base fallback include lib python tools \"$scratch\" && cd "
        "\"$scratch\" && "
        "chmod -R u+w . && mkdir -p objects/base objects/lib/shm objects/lib/coll && "
        "compile() { cc -c -w -D_GNU_SOURCE -I. -Iinclude $1.c -o objects/$1.o; } && %s && "
        "compile base/hash && compile base/text && compile lib/coll/rules && "
        "\"$srcdir/scripts/layers\" objects",
        change);
}

static void expect_fault(const char *change, const char *fault) {
    job_result job = check_after(change);
    job_expect_failure(&job);
    job_expect_output(&job, fault);
}

Test(layers, pass_as_they_are) {
    job_result job = check_after("true");
    job_expect_success(&job);
}

Test(layers, refuse_an_include_that_points_up) {
    expect_fault("echo '#include \"lib/coll/plan.h\"' >>lib/shm/node.c",
                 "^lib/shm/node.c includes lib/coll/plan.h, but");
}

Test(layers, refuse_an_include_that_points_sideways) {
    expect_fault("echo '#include \"../mpi/loader.h\"' >>lib/shm/node.c",
                 "^lib/shm/node.c includes ../mpi/loader.h, but");
}

Test(layers, keep_tools_to_the_public_headers) {
    expect_fault("echo '#include \"base/text.h\"' >>tools/info.c",
                 "^tools/info.c includes base/text.h, but");
}

Test(layers, refuse_a_symbol_that_points_up) {
    expect_fault("echo 'int cs_rules_choose(); void *up = cs_rules_choose;' >>base/hash.c",
                 "^base/hash.c uses cs_rules_choose, but");
}

Test(layers, refuse_a_cycle_of_symbols) {
    expect_fault("echo 'int cs_text_in(); void *a = cs_text_in;' >>base/hash.c && echo 'int "
                 "cs_random(); void *b = cs_random;' >>base/text.c",
                 "need each other: .*base/hash.c uses cs_text_in");
}

Test(layers, refuse_a_cycle_of_imports) {
    expect_fault("printf 'def late():\\n    from . import _group\\n' >>python/collshim/_library.py",
                 "need each other: .*_library.py imports");
}
