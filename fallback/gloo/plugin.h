/* What passes between the library and its libgloo plug-in, which links to nothing of the library's.
 */
#ifndef CS_FALLBACK_GLOO_PLUGIN_H
#define CS_FALLBACK_GLOO_PLUGIN_H

#include "fallback/peers.h"

/* Goes up with each change to this file. */
enum { CS_GLOO_PLUGIN_VERSION = 1 };

/* The library's functions of these names. */
typedef struct cs_gloo_host {
    __typeof__(collshim_set_error) *set_error;
    __typeof__(collshim_last_error) *last_error;
    __typeof__(collshim_choose_address) *choose_address;
    __typeof__(cs_peers_agree) *peers_agree;
    collshim_status (*require_descriptors)(int count);
} cs_gloo_host;

typedef struct cs_gloo_plugin {
    int version;
    collshim_status (*create)(const cs_gloo_host *host, collshim_transport *transport);
    void (*destroy)(void *context);
} cs_gloo_plugin;

/* The plug-in's one symbol. */
#define CS_GLOO_PLUGIN_SYMBOL "collshim_gloo_plugin"

#endif
