if HAVE_CRITERION
TESTS += tests/bench/test_bench
check_PROGRAMS += tests/bench/test_bench
tests_bench_test_bench_SOURCES = tests/bench/test_bench.c
tests_bench_test_bench_CPPFLAGS = $(AM_CPPFLAGS) $(CRITERION_CFLAGS)
tests_bench_test_bench_LDADD = tests/support/libjob.la
endif

EXTRA_DIST += tests/bench/rival.c
