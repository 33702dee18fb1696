/* `collshim info`: the library, its settings and its capabilities. Starts no job. */
#include "tools/capabilities.h"
#include "tools/commands.h"
#include "tools/output.h"

#include <collshim.h>
#include <stdlib.h>
#include <string.h>

static void print_text(const collshim_library_info *library) {
    printf("collshim %s\n  MPI      %s\n", library->version, library->mpi_version);
    if (*library->mpi_path) {
        printf("           %s, with the %s plug-in\n", library->mpi_path, library->mpi_abi);
    }
    printf("           %s\n  libgloo  %s\n  hwloc    %s\n  kernels  %s\n\nSettings\n",
           library->mpi_reason, library->has_libgloo ? "yes" : "no",
           library->has_hwloc ? "yes" : "no", library->kernels);
    collshim_setting_info setting = {.struct_size = sizeof setting};
    for (int i = 0; collshim_query_setting(i, &setting) == COLLSHIM_OK; i++) {
        const char *value = getenv(setting.name);
        printf("  %-25s%s\n  %-25s%s", setting.name, setting.purpose, "", setting.choices);
        if (*setting.default_value) {
            printf("; default %s", setting.default_value);
        }
        if (value && *value) {
            printf("; set to ");
            print_json_string(stdout, value);
        }
        putchar('\n');
    }
    putchar('\n');
    print_capabilities();
}

static void print_json(const collshim_library_info *library) {
    print_json_member("{\n  ", "version", library->version);
    print_json_member(",\n  ", "mpi", library->mpi_version);
    print_json_member(",\n  ", "mpi_path", library->mpi_path);
    print_json_member(",\n  ", "mpi_abi", library->mpi_abi);
    print_json_member(",\n  ", "mpi_reason", library->mpi_reason);
    printf(",\n  \"libgloo\": %s", library->has_libgloo ? "true" : "false");
    printf(",\n  \"hwloc\": %s", library->has_hwloc ? "true" : "false");
    print_json_member(",\n  ", "kernels", library->kernels);
    printf(",\n  \"settings\": [");
    collshim_setting_info setting = {.struct_size = sizeof setting};
    for (int i = 0; collshim_query_setting(i, &setting) == COLLSHIM_OK; i++) {
        print_json_member(i ? ",\n    {" : "\n    {", "name", setting.name);
        print_json_member(", ", "purpose", setting.purpose);
        print_json_member(", ", "choices", setting.choices);
        print_json_member(", ", "default", setting.default_value);
        print_json_member(", ", "value", getenv(setting.name));
        putchar('}');
    }
    printf("\n  ],\n  \"capabilities\": ");
    print_capabilities_as_json();
    printf("\n}\n");
}

int info_command(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--json") != 0) {
            return refuse_argument(argv[0], argv[i]);
        }
    }
    collshim_library_info library = {.struct_size = sizeof library};
    if (collshim_query_library(&library) != COLLSHIM_OK) {
        complain("%s", collshim_last_error());
        return EXIT_FAILURE;
    }
    (argc > 1 ? print_json : print_text)(&library);
    return EXIT_SUCCESS;
}
