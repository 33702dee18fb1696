/* libgloo as a transport, through a plug-in that is loaded when a job needs it. */
#ifndef CS_FALLBACK_GLOO_GLOO_H
#define CS_FALLBACK_GLOO_GLOO_H

#include <collshim/backend.h>

bool cs_gloo_is_installed(void);

/* Fills in a transport that is not yet connected. Free it whether or not it ever was. */
collshim_status cs_gloo_create(collshim_transport *transport);
void cs_gloo_free(void *context);

#endif
