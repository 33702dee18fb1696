#include <criterion/criterion.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    /* Many tests mostly wait for a deadline, so three at a time suit even two cores. More would
     * only crowd each other. --jobs still overrides this. */
    setenv("CRITERION_JOBS", "3", 1);
    struct criterion_test_set *tests = criterion_initialize();
    bool passed = !criterion_handle_args(argc, argv, true) || criterion_run_all_tests(tests);
    criterion_finalize(tests);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
