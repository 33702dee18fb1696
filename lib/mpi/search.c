#include "lib/mpi/search.h"

#include "base/text.h"
#include "base/try.h"
#include "lib/mpi/places.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { OPEN_MPI = 1 << CS_OPEN_MPI, MPICH = 1 << CS_MPICH };

/* What a library may be called, in the order to try, and the families that call theirs so. */
static const struct {
    const char *name;
    unsigned families;
} NAMES[] = {{"libmpi.so.40", OPEN_MPI},
             {"libmpi.so.12", MPICH},
             {"libmpich.so.12", MPICH},
             {"libmpi_cray.so.12", MPICH},
             {"libmpi_abi.so.1", OPEN_MPI | MPICH}};

enum { NAME_COUNT = sizeof NAMES / sizeof *NAMES };

typedef struct search {
    unsigned protocols;
    unsigned families;
    cs_mpi_choice *choice;
    cs_text folders;  /* that were looked in */
    cs_text refusals; /* of the libraries that were there */
    bool broken;      /* one of those could not be loaded */
} search;

const char *cs_mpi_abi_name(cs_mpi_abi abi) {
    static const char *const names[] = {
        [CS_ABI_OPEN_MPI] = "openmpi", [CS_ABI_MPICH] = "mpich", [CS_ABI_STANDARD] = "standard"};
    return names[abi];
}

collshim_status cs_mpi_consider(const char *name, cs_mpi_choice *choice) {
    CS_TRY(cs_mpi_library_open(name, &choice->mpi));
    char plugin[32];
    snprintf(plugin, sizeof plugin, "mpi-%s", cs_mpi_abi_name(choice->mpi.abi));
    return cs_plugin_find(plugin, choice->plugin)
               ? COLLSHIM_OK
               : cs_error(COLLSHIM_ERROR_LAUNCH,
                          "%s needs the plug-in %s, which is missing from this install",
                          choice->mpi.version, choice->plugin);
}

static void add_once(cs_text *list, const char *item, const char *end) {
    char entry[CS_MESSAGE_BYTES];
    snprintf(entry, sizeof entry, "%s%s", item, end);
    if (!strstr(list->chars, entry)) {
        cs_text_add(list, "%s", entry);
    }
}

static bool try_library(search *look, const char *folder, const char *name) {
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s%s%s", folder ? folder : "", folder ? "/" : "", name);
    if (folder && access(path, F_OK) != 0) {
        return false;
    }
    cs_mpi_library *mpi = &look->choice->mpi;
    if (cs_mpi_consider(path, look->choice) != COLLSHIM_OK) {
        /* The linker's message starts with the bare name only if it found no such file. */
        if (folder || strncmp(collshim_last_error(), name, strlen(name)) != 0) {
            add_once(&look->refusals, collshim_last_error(), "; ");
            look->broken = true;
        }
    } else if (!(mpi->protocols & look->protocols)) {
        add_once(&look->refusals, mpi->path, " does not speak the launcher's protocol; ");
    } else if (look->families & 1U << mpi->family) {
        return true;
    }
    cs_mpi_library_close(mpi);
    return false;
}

static bool try_place(const cs_mpi_place *place, void *context) {
    search *look = context;
    bool found = place->name && try_library(look, place->folder, place->name);
    for (int i = 0; i < NAME_COUNT && !place->name && !found; i++) {
        found =
            NAMES[i].families & look->families && try_library(look, place->folder, NAMES[i].name);
    }
    if (found) {
        cs_text_copy(look->choice->reason, sizeof look->choice->reason, place->reason);
    } else if (place->folder) {
        add_once(&look->folders, place->folder, ", ");
    }
    /* Another MPI would not understand the ranks on the hosts where the launcher's does load. */
    if (!found && place->of_launcher && look->broken) {
        snprintf(look->choice->reason, sizeof look->choice->reason,
                 "%sno other can stand in, since %s", look->refusals.chars, place->reason);
        return true;
    }
    return found;
}

static void explain_none(const search *look, unsigned families) {
    cs_text reason = cs_text_in(look->choice->reason, sizeof look->choice->reason);
    cs_text_add(&reason, "%sthere is no %s", look->refusals.chars,
                look->refusals.length ? "other " : "");
    for (int i = 0; i < NAME_COUNT; i++) {
        if (NAMES[i].families & families) {
            cs_text_add(&reason, i < NAME_COUNT - 1 ? "%s, " : "or %s", NAMES[i].name);
        }
    }
    cs_text_add(&reason, " in %s%sthe system's folders, nor beside an mpiexec on PATH",
                look->folders.chars, look->folders.length ? "or " : "");
}

void cs_mpi_search(unsigned protocols, cs_mpi_choice *choice) {
    if (!protocols) {
        cs_text_copy(choice->reason, sizeof choice->reason, "the launcher can start none");
        return;
    }
    char folders[sizeof choice->reason / 3];
    char refusals[sizeof choice->reason / 2];
    search look = {.protocols = protocols,
                   .choice = choice,
                   .folders = cs_text_in(folders, sizeof folders),
                   .refusals = cs_text_in(refusals, sizeof refusals)};
    cs_mpi_launcher launcher;
    cs_mpi_find_launcher(&launcher);

    /* Open MPI speaks only PMIx. A launcher's own family comes first, wherever that lies. */
    unsigned possible = protocols & CS_PMIX ? OPEN_MPI | MPICH : MPICH;
    unsigned first = launcher.program[0] ? possible & 1U << launcher.family : 0;
    const unsigned passes[] = {first, possible & ~first};
    for (size_t i = 0; i < 2; i++) {
        look.families = passes[i];
        if (look.families && cs_mpi_visit_places(&launcher, try_place, &look)) {
            return;
        }
        launcher.program[0] = '\0';
    }
    explain_none(&look, possible);
}
