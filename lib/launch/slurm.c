#include "lib/launch/slurm.h"

bool cs_slurm_first_host(cs_value list, char *host, size_t capacity) {
    enum { IN_NAME, BEFORE_NUMBER, IN_FIRST_NUMBER, IN_OTHER_NUMBERS } state = IN_NAME;
    size_t length = 0;
    for (int at = 0; at < list.length && !(state == IN_NAME && list.chars[at] == ','); at++) {
        char c = list.chars[at];
        bool digit = c >= '0' && c <= '9';
        bool after_number = state == IN_FIRST_NUMBER || state == IN_OTHER_NUMBERS;
        if (c == '[' && state == IN_NAME) {
            state = BEFORE_NUMBER;
        } else if (c == ']' && after_number) {
            state = IN_NAME;
        } else if (((c == '-' || c == ',') && after_number) ||
                   (digit && state == IN_OTHER_NUMBERS)) {
            state = IN_OTHER_NUMBERS;
        } else if ((state == IN_NAME ? c != ']' : digit) && length + 1 < capacity) {
            host[length++] = c;
            state = state == IN_NAME ? IN_NAME : IN_FIRST_NUMBER;
        } else {
            return false;
        }
    }
    host[length] = '\0';
    return state == IN_NAME && length > 0;
}
