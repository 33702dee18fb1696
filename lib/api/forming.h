/* Forms a group: its members greet each other, and then open its levels. */
#ifndef CS_API_FORMING_H
#define CS_API_FORMING_H

#include "lib/api/group.h"
#include "lib/control/joining.h"

/* Of the greeting's ranks of `parent`, or with no parent of the world. */
collshim_status cs_group_form(cs_job *job, collshim_group *parent, cs_greeting greeting,
                              double timeout, collshim_group **formed);

#endif
