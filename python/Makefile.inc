# pip builds the package, with python/build_hook.py. These files are only distributed.
EXTRA_DIST += \
	pyproject.toml python/build_hook.py python/collshim \
	bench/torch_collectives.py bench/torch_deepspeed.py bench/torch_timing.py \
	bench/jax_psum.py bench/torch_training.py \
	docs/jax.md docs/python.md docs/pytorch.md \
	examples/ddp_digits.py examples/numpy_kmeans.py \
	tests/applications tests/compatibility tests/frameworks tests/install tests/python

dist-hook: dist-python
.PHONY: dist-python
dist-python:
	rm -rf $(distdir)/python/collshim/_native
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +
