# The default, glibc 2.17, is too old; gettid needs 2.30.
c_stdlib_version:  # [linux]
  - "2.34"         # [linux]
