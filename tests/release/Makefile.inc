# These are run by hand before a release.
EXTRA_DIST += tests/release/aarch64 tests/release/bare-debian tests/release/common.sh \
	tests/release/consumer.cpp tests/release/distcheck tests/release/installed
