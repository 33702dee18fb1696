#include "base/log.h"

#include "base/error.h"
#include "base/text.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static _Atomic cs_log_level threshold = CS_LOG_WARN;

void cs_log_set_level(cs_log_level level) {
    atomic_store_explicit(&threshold, level, memory_order_relaxed);
}

void cs_log(cs_log_level level, const char *format, ...) {
    if (level > atomic_load_explicit(&threshold, memory_order_relaxed)) {
        return;
    }
    /* fprintf() would write it in pieces, between which other ranks' lines get in. */
    char line[sizeof "collshim: " + CS_MESSAGE_BYTES];
    cs_text text = cs_text_in(line, sizeof line - 1);
    cs_text_add(&text, "collshim: ");
    va_list arguments;
    va_start(arguments, format);
    cs_text_add_list(&text, format, arguments);
    va_end(arguments);
    memcpy(line + strlen(line), "\n", sizeof "\n");
    fputs(line, stderr);
}
