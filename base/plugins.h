/* Where the library is installed. Its plug-ins lie beside it. */
#ifndef CS_BASE_PLUGINS_H
#define CS_BASE_PLUGINS_H

#include <limits.h>
#include <stdbool.h>

enum { CS_PLUGIN_PATH_BYTES = PATH_MAX + 64 };

/* Absolute, and with no link in it. */
const char *cs_library_folder(void);

/* Writes the path of libcollshim-NAME.so, and returns whether it is there. */
bool cs_plugin_find(const char *name, char path[CS_PLUGIN_PATH_BYTES]);

#endif
