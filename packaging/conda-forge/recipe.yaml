# To submit this: replace the source's path with a release's url and sha256, and add
# about.homepage and extra.recipe-maintainers.
schema_version: 1

context:
  version: "0.2.0"

recipe:
  name: collshim
  version: ${{ version }}

source:
  path: ../..

build:
  number: 0
  skip: not linux

outputs:
  - package:
      name: libcollshim
    build:
      script:
        file: build-library.sh
    requirements:
      build:
        - ${{ compiler('c') }}
        - ${{ compiler('cxx') }}
        - ${{ stdlib('c') }}
        - autoconf
        - automake
        - libtool
        - make
        - pkg-config
      host:
        - libhwloc
        - libxml2-devel  # hwloc.pc requires it
      run_exports:
        - ${{ pin_subpackage('libcollshim', upper_bound='x') }}
      ignore_run_exports:
        from_package:
          - libxml2-devel
        by_name:
          - libstdcxx  # only the libgloo plug-in is C++
    tests:
      - package_contents:
          bin:
            - collshim
            - collshim-bench
          include:
            - collshim.h
          files:
            - lib/libcollshim.so.0
            - lib/libcollshim-mpi-mpich.so
            - lib/libcollshim-mpi-openmpi.so
            - lib/libcollshim-mpi-standard.so
            - lib/libcollshim-pmpi.so
            - lib/libcollshim-xla.so
      # With no MPI.
      - script:
          - collshim info
          - pkg-config --exact-version=${{ version }} collshim
          - cmake -G Ninja -S tests/install/cmake -B consumer ${CMAKE_ARGS}
          - cmake --build consumer
          - consumer/c-program
          - consumer/cxx-program
        files:
          source:
            - examples/all_reduce.c
            - tests/install/cmake/CMakeLists.txt
            - tests/release/consumer.cpp
        requirements:
          run:
            - ${{ compiler('c') }}
            - ${{ compiler('cxx') }}
            - cmake
            - ninja
            - pkg-config
      # The one build serves both MPIs.
      - script:
          - COLLSHIM_BACKEND=mpi timeout 120 mpiexec -n 2 collshim-bench -e 16
        requirements:
          run:
            - mpich
      - script:
          - srcdir=. source tests/support/environment.sh
          - COLLSHIM_BACKEND=mpi timeout 120 mpiexec -n 2 collshim-bench -e 16
        files:
          source:
            - tests/support/environment.sh
        requirements:
          run:
            - openmpi
    about:
      summary: Collectives for CPU clusters (the C library and its commands)
      license: MIT
      license_file: LICENSE

  - package:
      name: collshim
    build:
      script:
        file: build-python.sh
    requirements:
      host:
        - ${{ pin_subpackage('libcollshim', exact=True) }}
        - hatchling >=1.27
        - pip
        - python
      run:
        - ${{ pin_subpackage('libcollshim', exact=True) }}
        - python
    tests:
      - python:
          imports:
            - collshim
          pip_check: true
      - script:
          - python -m collshim info
          - collshim run python -c "import collshim"
          - COLLSHIM_BACKEND=mpi timeout 120 mpiexec -n 2 python examples/numpy_kmeans.py
        files:
          source:
            - examples/numpy_kmeans.py
        requirements:
          run:
            - mpich
            - numpy
    about:
      summary: Collectives for CPU clusters, for NumPy and PyTorch
      license: MIT
      license_file: LICENSE

about:
  summary: Collectives for CPU clusters, over MPI and shared memory
  license: MIT
  license_file: LICENSE
