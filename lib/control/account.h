/* What a rank tells `collshim status`, in lines of tab-separated fields. The second is its rank.
 *
 *   wait      milliseconds, group id, collective, whom it may await, group, call
 *   progress  "ID:N " for some groups: the latest collective that it has begun there
 *   idle      milliseconds since its latest call ended, group, call
 *   failed    the error of a group
 *   rank      process id, host; always the last
 *
 * The collective is its number, or else 0, or "any" if any one of the ranks will do.
 * Whom it may await is a bit for each rank of the world, as hexadecimal digits, lowest first. */
#ifndef CS_CONTROL_ACCOUNT_H
#define CS_CONTROL_ACCOUNT_H

#include "lib/control/control.h"

typedef struct cs_listener {
    void (*hear)(void *context, const char *line, bool is_last);
    void *context;
} cs_listener;

/* Needs the control lock. */
void cs_account_give(const cs_control *control, cs_listener listener);

#endif
