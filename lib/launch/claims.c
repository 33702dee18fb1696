#include "lib/launch/claims.h"

#include "base/limits.h"
#include "base/log.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define JOB_FORMAT "collshim-%" PRIx64 "-"

enum { OPEN_FLAGS = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK };

typedef struct file_name {
    char chars[64];
} file_name;

static file_name name_of(const cs_claims *claims, int rank) {
    file_name name;
    snprintf(name.chars, sizeof name.chars, JOB_FORMAT "%d.claim", claims->job, rank);
    return name;
}

/* A dispute is a file that is not empty. One that a killed job has left must not count, and is
 * emptied before the lock is taken: afterwards, that could wipe out a new one. */
bool cs_claim_stake(cs_claims *claims) {
    CS_SURVIVE_FILE_SIZE_LIMIT();
    claims->own = openat(claims->folder, name_of(claims, claims->rank).chars,
                         O_RDWR | O_CREAT | OPEN_FLAGS, S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH);
    struct flock lock = {.l_type = F_WRLCK};
    bool emptied = ftruncate(claims->own, 0) == 0;
    bool taken = fcntl(claims->own, F_OFD_SETLK, &lock) != 0 && errno == EAGAIN;
    if (taken && ftruncate(claims->own, 1) != 0) {
        cs_log(CS_LOG_WARN, "the other process of rank %d cannot be told: %m", claims->rank);
    }
    if (claims->own >= 0 && (taken || !emptied)) {
        close(claims->own);
        claims->own = -1;
    }
    return !taken;
}

void cs_claim_clear(const cs_claims *claims, int rank) {
    unlinkat(claims->folder, name_of(claims, rank).chars, 0);
}

void cs_claim_drop(cs_claims *claims) {
    if (claims->own >= 0) {
        cs_claim_clear(claims, claims->rank);
        close(claims->own);
        claims->own = -1;
    }
}

/* An error that may pass does not count as a death. */
static bool is_held(const cs_claims *claims, const char *name) {
    int file = openat(claims->folder, name, O_RDONLY | OPEN_FLAGS);
    if (file < 0) {
        return errno != ENOENT;
    }
    struct flock lock = {.l_type = F_RDLCK};
    bool held = fcntl(file, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
    close(file);
    return held;
}

bool cs_claim_is_held(const cs_claims *claims, int rank) {
    return is_held(claims, name_of(claims, rank).chars);
}

bool cs_claim_is_disputed(const cs_claims *claims, int rank) {
    struct stat status;
    return fstatat(claims->folder, name_of(claims, rank).chars, &status, AT_SYMLINK_NOFOLLOW) ==
               0 &&
           status.st_size > 0;
}

bool cs_claims_show_stranger(const cs_claims *claims) {
    char ours[32];
    snprintf(ours, sizeof ours, JOB_FORMAT, claims->job);
    int reopened = openat(claims->folder, ".", O_RDONLY | O_CLOEXEC);
    DIR *folder = reopened < 0 ? NULL : fdopendir(reopened);
    bool found = false;
    for (const struct dirent *entry; folder && !found && (entry = readdir(folder));) {
        found = fnmatch("collshim-*.claim", entry->d_name, 0) == 0 &&
                strncmp(entry->d_name, ours, strlen(ours)) != 0 && is_held(claims, entry->d_name);
    }
    if (folder) {
        closedir(folder);
    } else if (reopened >= 0) {
        close(reopened);
    }
    return found;
}
