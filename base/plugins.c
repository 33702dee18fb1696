#include "base/plugins.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char folder[PATH_MAX];

/* Now, since the name may be relative to a folder that the program will leave. */
__attribute__((constructor)) static void find_folder(void) {
    Dl_info self;
    bool found = dladdr(folder, &self) && realpath(self.dli_fname, folder);
    *(found ? strrchr(folder, '/') : folder) = '\0';
}

const char *cs_library_folder(void) {
    return folder;
}

bool cs_plugin_find(const char *name, char path[CS_PLUGIN_PATH_BYTES]) {
    snprintf(path, CS_PLUGIN_PATH_BYTES, "%s/libcollshim-%s.so", folder, name);
    return access(path, R_OK) == 0;
}
