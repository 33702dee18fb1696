/* Lets the program end a long wait of its first thread, which is where it hears of signals. */
#ifndef CS_BASE_INTERRUPTION_H
#define CS_BASE_INTERRUPTION_H

#include <stdbool.h>

/* `ask` says whether to end the wait, and has then failed the groups that were waited for. */
void cs_set_interruption_hook(bool (*ask)(void));

/* Call it with no lock held. Only a wait that belongs to no group need look at the result. */
bool cs_interrupted(double waited);

#endif
