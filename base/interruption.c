#include "base/interruption.h"

#include "base/clock.h"

#include <sys/syscall.h>
#include <unistd.h>

/* The first is the longer, so that no wait gets the answer that an earlier one got. */
static const double FIRST_ASK_AFTER = 0.2;
static const double ASK_EVERY = 0.1;

static bool (*_Atomic hook)(void);

void cs_set_interruption_hook(bool (*ask)(void)) {
    hook = ask;
}

bool cs_interrupted(double waited) {
    static _Thread_local double asked_at;
    static _Thread_local bool answer;
    bool (*ask)(void) = hook;
    if (waited < FIRST_ASK_AFTER || !ask) {
        return false;
    }
    if (cs_now() - asked_at > ASK_EVERY) {
        answer = syscall(SYS_gettid) == getpid() && ask();
        asked_at = cs_now();
    }
    return answer;
}
