/* The capability table, as the library answers collshim_query_capability(). */
#ifndef TOOLS_CAPABILITIES_H
#define TOOLS_CAPABILITIES_H

/* A summary, and then the entries, with those that have the same answer folded together. */
void print_capabilities(void);

/* A JSON array with one object for each entry. */
void print_capabilities_as_json(void);

#endif
