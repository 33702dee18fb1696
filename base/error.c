#include "base/error.h"

#include "base/text.h"

#include <collshim/backend.h>
#include <string.h>

static _Thread_local char last_error[CS_MESSAGE_BYTES];

void cs_error_format(const char *format, ...) {
    char message[CS_MESSAGE_BYTES];
    cs_text text = cs_text_in(message, sizeof message);
    va_list arguments;
    va_start(arguments, format);
    cs_text_add_list(&text, format, arguments);
    va_end(arguments);
    memcpy(last_error, message, text.length + 1);
}

collshim_status collshim_set_error(collshim_status status, const char *message) {
    return cs_error(status, "%s", message ? message : "no reason given");
}

const char *collshim_last_error(void) {
    return last_error;
}

cs_saved_error cs_error_save(void) {
    cs_saved_error saved;
    memcpy(saved.message, last_error, sizeof last_error);
    return saved;
}

void cs_error_restore(const cs_saved_error *saved) {
    memcpy(last_error, saved->message, sizeof last_error);
}
