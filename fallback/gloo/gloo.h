/* libgloo as a transport. Built only where HAVE_LIBGLOO is defined. */
#ifndef CS_FALLBACK_GLOO_GLOO_H
#define CS_FALLBACK_GLOO_GLOO_H

#include <collshim/backend.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Fills in a transport that is not yet connected. Free it whether or not it ever was. */
collshim_status cs_gloo_create(collshim_transport *transport);
void cs_gloo_free(void *context);

#ifdef __cplusplus
}
#endif

#endif
