/* Keeps the library's descriptors off 0, 1 and 2. In a program that has closed those, a line for
 * standard error would otherwise land in shared memory or on a connection. */
#ifndef CS_BASE_DESCRIPTORS_H
#define CS_BASE_DESCRIPTORS_H

int cs_standard_descriptors_reserve(void);
void cs_standard_descriptors_release(const int *unused);

/* Until the end of the scope, those of the three that are closed are taken, and still give EBADF.
 * That also covers what Gloo, MPI and hwloc open meanwhile. */
#define CS_RESERVE_STANDARD_DESCRIPTORS()                                                          \
    __attribute__((cleanup(cs_standard_descriptors_release), unused)) const int reserved =         \
        cs_standard_descriptors_reserve()

#endif
