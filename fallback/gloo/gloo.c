#include "fallback/gloo/gloo.h"

#include "base/error.h"
#include "base/plugins.h"
#include "fallback/gloo/plugin.h"
#include "fallback/gloo/room.h"

#include <dlfcn.h>

/* The destructor of gloo::transport::Device, which every version of Gloo has. */
#define A_GLOO_SYMBOL "_ZN4gloo9transport6DeviceD2Ev"

static const cs_gloo_plugin *_Atomic plugin;

bool cs_gloo_is_installed(void) {
    char path[CS_PLUGIN_PATH_BYTES];
    return cs_plugin_find("gloo", path);
}

/* libtorch exports another version of Gloo. A wheel's plug-in hides its own, but a shared libgloo
 * must bind to itself, and at once. RTLD_DEEPBIND also gets past a preloaded malloc or a sanitizer,
 * so it is kept for a process in which the other Gloo is global. */
static collshim_status load(void) {
    char path[CS_PLUGIN_PATH_BYTES];
    if (!cs_plugin_find("gloo", path)) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "this job needs Gloo, and this install has no %s. Start the job with "
                        "mpirun, install collshim's wheel, or build it again where libgloo and its "
                        "headers are.",
                        path);
    }
    void *handle =
        dlopen(path, RTLD_NOW | (dlsym(RTLD_DEFAULT, A_GLOO_SYMBOL) ? RTLD_DEEPBIND : 0));
    const cs_gloo_plugin *found = handle ? dlsym(handle, CS_GLOO_PLUGIN_SYMBOL) : NULL;
    if (!found || found->version != CS_GLOO_PLUGIN_VERSION) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "this job needs Gloo, and %s cannot be loaded: %s. Install collshim again "
                        "on this machine.",
                        path, found ? "it is of another version of collshim" : dlerror());
    }
    plugin = found;
    return COLLSHIM_OK;
}

collshim_status cs_gloo_create(collshim_transport *transport) {
    static const cs_gloo_host host = {collshim_set_error, collshim_last_error,
                                      collshim_choose_address, cs_peers_agree,
                                      cs_require_descriptors};
    collshim_status status = plugin ? COLLSHIM_OK : load();
    return status == COLLSHIM_OK ? plugin->create(&host, transport) : status;
}

void cs_gloo_free(void *context) {
    plugin->destroy(context);
}
