EXTRA_DIST += .clang-format .clang-tidy lib/collshim.abi \
	scripts/abi scripts/common.sh scripts/demo scripts/lint scripts/test scripts/tidy
