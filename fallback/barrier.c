#include "fallback/agreement.h"
#include "fallback/compositions.h"

collshim_status cs_barrier_by_dissemination(cs_network *net, const cs_call *call, size_t piece) {
    (void)piece;
    return cs_agree(net, call);
}
