/* The start and the end of a call whose buffers stand in for a device's memory. */
#ifndef CS_COLL_STAGED_H
#define CS_COLL_STAGED_H

#include "lib/coll/engine.h"

/* What collshim_set_staging() gave the calling thread; `begin` is NULL if nothing. */
extern _Thread_local collshim_staging cs_thread_staging;

/* Gives a collective that is being described the thread's staging. */
collshim_status cs_staged_adopt(const cs_engine *engine, cs_collective *collective);

/* Runs `move_data` once the input has begun to arrive. */
collshim_status cs_staged_run(cs_engine *engine, cs_collective *collective,
                              collshim_status (*move_data)(cs_engine *, cs_collective *));

#endif
