/* Gloo takes a lack of descriptors for a broken connection, so that is ruled out first. */
#ifndef CS_FALLBACK_GLOO_ROOM_H
#define CS_FALLBACK_GLOO_ROOM_H

#include <collshim.h>

/* Fails, and names the limit, unless the process can open `count` more files. */
collshim_status cs_require_descriptors(int count);

#endif
