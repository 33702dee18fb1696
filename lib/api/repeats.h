/* Whether tensors hold some byte twice. The answers are exact. Layouts that slicing and transposing
 * give are judged by their strides. Only others have their runs listed, which takes at most 16
 * bytes for each run, and at most a bit for each byte that they lie among. */
#ifndef CS_API_REPEATS_H
#define CS_API_REPEATS_H

#include "base/view.h"

#include <collshim.h>

/* Both fail only for lack of memory. */
collshim_status cs_repeats_within(const cs_span *span, bool *repeats);

/* For spans of which none repeats within itself. */
collshim_status cs_repeats_between(const cs_span *spans, size_t count, bool *repeats);

#endif
