/* Operations, types and reductions, by collshim's names and by those of nccl-tests. */
#ifndef BENCH_NAMES_H
#define BENCH_NAMES_H

/* Each takes a list with commas, which it cuts up, and returns a set: bit i stands for number i. */
unsigned parse_operations(char *list);
unsigned parse_dtypes(char *list);
unsigned parse_redops(char *list);

#endif
