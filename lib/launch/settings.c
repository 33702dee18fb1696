#include "lib/launch/settings.h"

#include "base/error.h"
#include "base/sized.h"
#include "base/text.h"
#include "base/try.h"
#include "lib/launch/values.h"

#include <pthread.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define PREFIX "COLLSHIM_"
#define BACKENDS "auto|mpi|shm|gloo|local|mock|shm+gloo" /* in the order of collshim_backend */
#define LOG_LEVELS "error|warn|info|debug"               /* in the order of cs_log_level */
#define DURATION "a time above zero, such as 90, 90s, 5m or 1h"
#define FOLDER "the path of a folder"

enum { SMALLEST_CHUNK = 64 };

static bool read_backend(cs_value value, cs_settings *settings) {
    int choice = cs_value_choice(value, BACKENDS);
    settings->backend = (collshim_backend)choice;
    return choice >= 0;
}

static bool read_timeout(cs_value value, cs_settings *settings) {
    return cs_value_seconds(value, &settings->timeout);
}

static bool read_warn_after(cs_value value, cs_settings *settings) {
    return cs_value_seconds(value, &settings->warn_after);
}

static bool read_log(cs_value value, cs_settings *settings) {
    int choice = cs_value_choice(value, LOG_LEVELS);
    settings->log = (cs_log_level)choice;
    return choice >= 0;
}

static bool read_trace_dir(cs_value value, cs_settings *settings) {
    return cs_value_text(value, settings->trace_dir, sizeof settings->trace_dir);
}

static bool read_rendezvous_dir(cs_value value, cs_settings *settings) {
    return cs_value_text(value, settings->rendezvous_dir, sizeof settings->rendezvous_dir);
}

static bool read_node(cs_value value, cs_settings *settings) {
    return cs_value_text(value, settings->node, sizeof settings->node);
}

static bool read_job_id(cs_value value, cs_settings *settings) {
    return cs_value_text(value, settings->job_id, sizeof settings->job_id);
}

static bool read_kernels(cs_value value, cs_settings *settings) {
    static const char *const names[] = {"auto", "avx512", "avx2", "portable"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (cs_value_choice(value, names[i]) == 0) {
            settings->kernels = names[i];
            return true;
        }
    }
    return false;
}

static bool read_chunk(cs_value value, cs_settings *settings) {
    return cs_value_choice(value, "auto") == 0 ||
           (cs_value_bytes(value, &settings->chunk) && settings->chunk >= SMALLEST_CHUNK);
}

static bool read_algorithm(cs_value value, cs_settings *settings) {
    return cs_value_text(value, settings->algorithm, sizeof settings->algorithm);
}

static bool read_tuning(cs_value value, cs_settings *settings) {
    return cs_value_text(value, settings->tuning, sizeof settings->tuning);
}

static bool read_threads(cs_value value, cs_settings *settings) {
    return cs_value_choice(value, "auto") == 0 ||
           cs_value_integer(value, 1, CS_MOST_THREADS, &settings->threads);
}

static bool read_mpi(cs_value value, cs_settings *settings) {
    int choice = cs_value_choice(value, "auto|none");
    settings->no_mpi = choice == 1;
    return choice >= 0 || cs_value_text(value, settings->mpi, sizeof settings->mpi);
}

static const struct setting {
    const char *name;
    const char *choices;
    const char *default_value;
    const char *purpose;
    bool (*read)(cs_value value, cs_settings *settings); /* NULL if a user of the ABI reads it */
} table[] = {
    {PREFIX "BACKEND", BACKENDS, "auto", "What moves the bytes", read_backend},
    {PREFIX "TIMEOUT", DURATION, "1800", "How long a wait may last", read_timeout},
    {PREFIX "WARN_AFTER", DURATION, "60", "When a stalled wait is reported", read_warn_after},
    {PREFIX "LOG", LOG_LEVELS, "warn", "What is written to standard error", read_log},
    {PREFIX "TRACE_DIR", FOLDER, "", "Where a failed group writes its flight records",
     read_trace_dir},
    {PREFIX "RENDEZVOUS_DIR", FOLDER, "",
     "A shared folder where ranks meet without MPI, in place of MASTER_ADDR", read_rendezvous_dir},
    {PREFIX "JOB_ID", "a name of up to 255 bytes", "",
     "Ranks with the same name are one job, whatever their users and batch jobs", read_job_id},
    {PREFIX "NODE", "a label of up to 63 bytes", "",
     "Only ranks with the same label try to share memory", read_node},
    {PREFIX "KERNELS", "auto|avx512|avx2|portable", "auto", "The instruction set of the reductions",
     read_kernels},
    {PREFIX "CHUNK", "auto, or 64 bytes to under 2G, such as 4096 or 128K", "auto",
     "The bytes that move in one step", read_chunk},
    {PREFIX "ALGORITHM", "auto, or OPERATION=NAME,... in under 1024 bytes", "auto",
     "Forces algorithms, which `collshim plan` names", read_algorithm},
    {PREFIX "TUNING", "the path of a file", "", "The plans that `collshim tune` found fastest",
     read_tuning},
    {PREFIX "THREADS", "auto, or 1 to 4096", "auto", "The most threads that a large call uses",
     read_threads},
    {PREFIX "MPI", "auto, none, or the path of an MPI library", "auto",
     "The MPI to load, where the program has none", read_mpi},
    {PREFIX "SERVE", "node|all|none", "node",
     "Where collshim moves a preloaded MPI program's bytes: within a node, always or never", NULL},
    {PREFIX "CHECK", "busy|all", "busy",
     "Which of a preloaded MPI program's communicators are checked, besides the world", NULL},
    {PREFIX "REPORT", "0|1", "0", "Has a preloaded MPI program say at its end what was served",
     NULL},
    {PREFIX "CACHE_DIR", FOLDER, "", "Where Python keeps the compiled PyTorch adapter", NULL},
    {PREFIX "RUN", "set by `collshim run`", "",
     "Has Python serve PyTorch's requests for mpi and gloo, and if nccl for that too", NULL},
};

enum { SETTINGS = sizeof table / sizeof *table };

static bool is_known(const char *name, size_t length) {
    for (int i = 0; i < SETTINGS; i++) {
        if (strlen(table[i].name) == length && memcmp(table[i].name, name, length) == 0) {
            return true;
        }
    }
    return false;
}

static void warn_of_unknown_names(void) {
    char buffer[512];
    cs_text names = cs_text_in(buffer, sizeof buffer);
    for (int i = 0; i < SETTINGS; i++) {
        cs_text_add(&names, i ? ", %s" : "%s", table[i].name);
    }
    for (char **entry = environ; entry && *entry; entry++) {
        size_t length = strcspn(*entry, "=");
        if (strncasecmp(*entry, PREFIX, strlen(PREFIX)) == 0 && !is_known(*entry, length)) {
            cs_log(CS_LOG_WARN, "%.*s is not a setting, and is ignored. The settings are %s.",
                   (int)length, *entry, buffer);
        }
    }
}

static collshim_status read_variable(const struct setting *setting, cs_settings *settings) {
    enum { SHOWN = 200 };
    cs_value value = cs_variable(setting->name);
    if (value.length == 0) {
        value = cs_value_of(setting->default_value);
    }
    if (setting->read && !setting->read(value, settings)) {
        return cs_error(COLLSHIM_ERROR_LAUNCH, "%s is \"%.*s%s\", but must be %s", setting->name,
                        value.length < SHOWN ? value.length : SHOWN, value.chars,
                        value.length > SHOWN ? "..." : "", setting->choices);
    }
    return COLLSHIM_OK;
}

static collshim_status override_seconds(const char *field, double given, double *seconds) {
    if (!(given >= 0)) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "config.%s is %g, but must be seconds above zero, or 0 for the default",
                        field, given);
    }
    if (given > 0) {
        *seconds = given < CS_MOST_SECONDS ? given : CS_MOST_SECONDS;
    }
    return COLLSHIM_OK;
}

static collshim_status override(const collshim_config *config, cs_settings *settings) {
    if ((unsigned)config->backend > COLLSHIM_BACKEND_SHM_GLOO) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "config.backend is %d, which is not a collshim_backend (" BACKENDS ")",
                        (int)config->backend);
    }
    if (config->backend != COLLSHIM_BACKEND_AUTO) {
        settings->backend = config->backend;
    }
    settings->avoid_mpi = settings->backend == COLLSHIM_BACKEND_SHM_GLOO;
    if (settings->avoid_mpi) {
        settings->backend = COLLSHIM_BACKEND_AUTO;
    }
    CS_TRY(override_seconds("timeout", config->timeout, &settings->timeout));
    CS_TRY(override_seconds("warn_after", config->warn_after, &settings->warn_after));
    if (config->threads > CS_MOST_THREADS) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "config.threads is %zu, but must be up to %d, or 0 for the default",
                        config->threads, CS_MOST_THREADS);
    }
    settings->threads = config->threads ? (int)config->threads : settings->threads;
    if (config->trace_dir && *config->trace_dir) {
        cs_value path = {config->trace_dir, (int)strnlen(config->trace_dir, PATH_MAX)};
        if (!read_trace_dir(path, settings)) {
            return cs_error(COLLSHIM_ERROR_ARGUMENT, "config.trace_dir is longer than %d bytes",
                            PATH_MAX - 1);
        }
    }
    return COLLSHIM_OK;
}

collshim_status cs_settings_read(const collshim_config *config, cs_settings *settings) {
    static pthread_once_t warned = PTHREAD_ONCE_INIT;
    memset(settings, 0, sizeof *settings);
    for (int i = 0; i < SETTINGS; i++) {
        CS_TRY(read_variable(&table[i], settings));
    }
    cs_log_set_level(settings->log);
    pthread_once(&warned, warn_of_unknown_names);
    return override(config, settings);
}

collshim_status collshim_query_setting(int index, collshim_setting_info *info) {
    if (index < 0 || index >= SETTINGS) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "there is no setting %d; they run from 0 to %d",
                        index, SETTINGS - 1);
    }
    const struct setting *setting = &table[index];
    collshim_setting_info ours = {sizeof ours, setting->name, setting->choices,
                                  setting->default_value, setting->purpose};
    return cs_sized_write("collshim_setting_info", info, &ours, sizeof ours);
}
