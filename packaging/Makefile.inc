CMAKE_PACKAGE = collshim-config.cmake collshim-config-version.cmake
cmakedir = $(libdir)/cmake/collshim

install-data-local: install-cmake
uninstall-local: uninstall-cmake
.PHONY: install-cmake uninstall-cmake

# Written when installed, since `make install` may be given other folders than configure was.
install-cmake:
	$(MKDIR_P) "$(DESTDIR)$(cmakedir)"
	literal() { printf '%s\n' "$$1" | sed 's/[\\&|]/\\&/g'; }; \
	for file in $(CMAKE_PACKAGE); do \
	  target="$(DESTDIR)$(cmakedir)/$$file"; \
	  rm -f "$$target" && \
	  sed -e "s|[@]libdir@|$$(literal "$(libdir)")|" \
	      -e "s|[@]includedir@|$$(literal "$(includedir)")|" \
	      -e "s|[@]PACKAGE_VERSION@|$(PACKAGE_VERSION)|" \
	      "$(srcdir)/packaging/cmake/$$file.in" >"$$target" && \
	  chmod 644 "$$target" || exit; \
	done

uninstall-cmake:
	for file in $(CMAKE_PACKAGE); do rm -f "$(DESTDIR)$(cmakedir)/$$file"; done

EXTRA_DIST += \
	packaging/cmake/collshim-config.cmake.in packaging/cmake/collshim-config-version.cmake.in \
	packaging/conda-forge/build-library.sh packaging/conda-forge/build-python.sh \
	packaging/conda-forge/conda_build_config.yaml packaging/conda-forge/recipe.yaml \
	packaging/spack/package.py packaging/spack/ruff.toml \
	tests/release/recipes
