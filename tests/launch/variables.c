#include "tests/launch/variables.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

collshim_status read_settings(const char *assignments, collshim_config config,
                              cs_settings *settings) {
    char *copy = strdup(assignments);
    clearenv();
    for (char *rest = copy, *value; (value = strsep(&rest, ";")) && *value;) {
        const char *name = strsep(&value, "=");
        cr_assert(value && setenv(name, value, 1) == 0, "%s", assignments);
    }
    free(copy);
    return cs_settings_read(&config, settings);
}

void expect_error(const char *text) {
    cr_expect(strstr(collshim_last_error(), text), "\"%s\" lacks \"%s\"", collshim_last_error(),
              text);
}
