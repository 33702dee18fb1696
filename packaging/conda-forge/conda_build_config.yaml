# The default, glibc 2.17, lacks reallocarray.
c_stdlib_version:  # [linux]
  - "2.28"         # [linux]
