TESTS += tests/kernels/test_kernels
check_PROGRAMS += tests/kernels/test_kernels
tests_kernels_test_kernels_SOURCES = tests/kernels/test_kernels.c
tests_kernels_test_kernels_LDADD = libkernels.la tests/support/libreference.la
