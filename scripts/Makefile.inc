EXTRA_DIST += .clang-format .clang-tidy lib/collshim.abi \
	scripts/abi scripts/common.sh scripts/demo scripts/layers scripts/lint scripts/test scripts/tidy \
	scripts/wheel
