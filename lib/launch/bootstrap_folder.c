/* The bootstrap in a shared folder. Each rank has two mailboxes there, a request and a reply, and
 * whoever reads a letter removes it.
 *
 * An earlier job may have left letters. So each process draws a random nonce, and a letter counts
 * only if it quotes its reader's. Rank 0 answers any other request with a challenge that tells its
 * nonce, and only a live rank comes back with that.
 *
 * Names start with the job's identity, so that two jobs never read each other's letters. */
#include "lib/launch/bootstrap.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/try.h"
#include "lib/launch/claims.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

/* The start of a file. The bytes follow it. */
typedef struct letter {
    uint64_t writer_nonce;
    uint64_t reader_nonce;
    uint64_t is_challenge;
    union {
        cs_bootstrap_request request;
        cs_bootstrap_reply reply;
    };
} letter;

typedef struct file_name {
    char chars[64];
} file_name;

typedef struct peer {
    uint64_t nonce; /* 0 if it is not known; on rank 0, until the rank has proved to be live */
    bool watched;   /* its claim has been seen held, so its locks show on this host */
} peer;

typedef struct folder_bootstrap {
    cs_bootstrap common;
    int folder;
    cs_claims claims;
    bool met; /* the first round is over */
    uint64_t nonce;
    file_name draft; /* this process's own file, where it writes and reads letters */
    peer peers[];    /* by rank */
} folder_bootstrap;

static file_name mailbox(const folder_bootstrap *self, int rank, const char *kind) {
    file_name name;
    snprintf(name.chars, sizeof name.chars, "collshim-%" PRIx64 "-%d.%s", self->claims.job, rank,
             kind);
    return name;
}

static FILE *open_draft(const folder_bootstrap *self, int flags, const char *mode) {
    int file = openat(self->folder, self->draft.chars, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
                      S_IRUSR | S_IWUSR);
    FILE *stream = file < 0 ? NULL : fdopen(file, mode);
    if (file >= 0 && !stream) {
        close(file);
    }
    return stream;
}

/* The rename makes the letter appear whole. */
static collshim_status post(const folder_bootstrap *self, file_name box, const letter *head,
                            const void *body, size_t bytes) {
    CS_SURVIVE_FILE_SIZE_LIMIT();
    FILE *file = open_draft(self, O_WRONLY | O_CREAT | O_EXCL, "w");
    bool written =
        file && fwrite(head, sizeof *head, 1, file) == 1 && fwrite(body, 1, bytes, file) == bytes;
    if (!file || fclose(file) != 0 || !written ||
        renameat(self->folder, self->draft.chars, self->folder, box.chars) != 0) {
        const char *limit = cs_limit_advice(errno);
        cs_error_format(
            "cannot write %s %s: %m.%s", box.chars, self->common.place,
            *limit ? limit : " Set COLLSHIM_RENDEZVOUS_DIR to a folder that all ranks can write.");
        unlinkat(self->folder, self->draft.chars, 0);
        return *limit ? COLLSHIM_ERROR_SYSTEM : COLLSHIM_ERROR_LAUNCH;
    }
    return COLLSHIM_OK;
}

/* Removes a letter from its mailbox and reads it, with up to `*bytes` of its body; stores how many
 * there were. The rename keeps a letter that arrives meanwhile from being removed unread. */
static bool take(const folder_bootstrap *self, file_name box, letter *head, void *body,
                 size_t *bytes) {
    struct stat status;
    if (fstatat(self->folder, box.chars, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(status.st_mode) ||
        renameat(self->folder, box.chars, self->folder, self->draft.chars) != 0) {
        return false;
    }
    FILE *file = open_draft(self, O_RDONLY, "r");
    bool taken = file && fread(head, sizeof *head, 1, file) == 1;
    *bytes = taken && head->reader_nonce == self->nonce ? fread(body, 1, *bytes, file) : 0;
    if (file) {
        fclose(file);
    }
    unlinkat(self->folder, self->draft.chars, 0);
    return taken;
}

static void meet_peer(folder_bootstrap *self, int rank, uint64_t nonce) {
    self->peers[rank] = (peer){nonce, cs_claim_is_held(&self->claims, rank)};
}

static bool has_gone(const folder_bootstrap *self, int rank) {
    return self->peers[rank].watched && !cs_claim_is_held(&self->claims, rank);
}

/* The other job may be this one's missing ranks, so a wait that goes on is reported early. */
static void look_for_strangers(const folder_bootstrap *self, cs_bootstrap_round *round) {
    const double early = 5;
    if (!self->met && !round->trouble[0] && cs_claims_show_stranger(&self->claims)) {
        snprintf(round->trouble, sizeof round->trouble,
                 "a process waits there that belongs to another job, since its user, run id, batch "
                 "job or COLLSHIM_JOB_ID differs. " CS_JOINING_ADVICE);
        cs_bootstrap_warn_by(round, early);
    }
}

static collshim_status pause_before_looking(const folder_bootstrap *self, cs_bootstrap_round *round,
                                            int attempt) {
    enum { SELDOM = 16 };
    if (attempt % SELDOM == SELDOM - 1) {
        look_for_strangers(self, round);
    }
    double seconds;
    CS_TRY(cs_bootstrap_check_time(&self->common, round, &seconds));
    cs_sleep(fmin(seconds, cs_bootstrap_pause(attempt)));
    /* Opening the folder makes NFS forget which names were missing. */
    int reopened = openat(self->folder, ".", O_RDONLY | O_CLOEXEC);
    if (reopened >= 0) {
        close(reopened);
    }
    return COLLSHIM_OK;
}

static collshim_status hear(folder_bootstrap *self, cs_bootstrap_round *round, int rank) {
    letter in;
    size_t bytes = round->bytes;
    if (!take(self, mailbox(self, rank, "request"), &in, round->all + (size_t)rank * bytes,
              &bytes) ||
        in.request.magic != CS_BOOTSTRAP_MAGIC || in.request.rank != rank) {
        return COLLSHIM_OK;
    }
    letter out = {self->nonce, in.writer_nonce, .reply = {.magic = CS_BOOTSTRAP_MAGIC}};
    out.is_challenge = in.reader_nonce != self->nonce;
    if (out.is_challenge || !cs_bootstrap_admits(&self->common, round, &in.request, &out.reply)) {
        return post(self, mailbox(self, rank, "reply"), &out, "", 0);
    }
    if (bytes == round->bytes) {
        meet_peer(self, rank, in.writer_nonce);
        cs_bootstrap_arrive(round, &in.request);
    }
    return COLLSHIM_OK;
}

static collshim_status check_claims(const folder_bootstrap *self, const cs_bootstrap_round *round) {
    for (int rank = 0; rank < self->common.size; rank++) {
        if (!self->met && round->arrived[rank] && cs_claim_is_disputed(&self->claims, rank)) {
            return cs_bootstrap_dispute(&self->common, rank);
        }
        if (self->met && !round->arrived[rank] && has_gone(self, rank)) {
            cs_claim_clear(&self->claims, rank);
            return cs_bootstrap_lose(rank);
        }
    }
    return COLLSHIM_OK;
}

static collshim_status collect(cs_bootstrap *bootstrap, cs_bootstrap_round *round) {
    folder_bootstrap *self = (folder_bootstrap *)bootstrap;
    for (int attempt = 0; round->absent > 0; attempt++) {
        CS_TRY(pause_before_looking(self, round, attempt));
        for (int rank = 1; rank < bootstrap->size; rank++) {
            CS_TRY(round->arrived[rank] ? COLLSHIM_OK : hear(self, round, rank));
        }
        CS_TRY(check_claims(self, round));
    }
    self->met = true;
    return COLLSHIM_OK;
}

static collshim_status answer(cs_bootstrap *bootstrap, cs_bootstrap_round *round, int rank,
                              const cs_bootstrap_reply *reply) {
    folder_bootstrap *self = (folder_bootstrap *)bootstrap;
    file_name box = mailbox(self, rank, "reply");
    if (!self->peers[rank].nonce || (reply->status != COLLSHIM_OK && has_gone(self, rank))) {
        unlinkat(self->folder, box.chars, 0); /* a letter that nobody took */
        return COLLSHIM_OK;
    }
    letter out = {self->nonce, self->peers[rank].nonce, .reply = *reply};
    size_t bytes = reply->status == COLLSHIM_OK ? (size_t)bootstrap->size * round->bytes : 0;
    return post(self, box, &out, round->all, bytes);
}

static collshim_status post_request(const folder_bootstrap *self, cs_bootstrap_round *round) {
    letter out = {self->nonce, self->peers[0].nonce, .reply = {0}};
    out.request = cs_bootstrap_request_for(&self->common, round);
    return post(self, mailbox(self, self->common.rank, "request"), &out, round->mine, round->bytes);
}

static collshim_status await_reply(folder_bootstrap *self, cs_bootstrap_round *round,
                                   cs_bootstrap_reply *reply) {
    size_t all_bytes = (size_t)self->common.size * round->bytes;
    for (int attempt = 0;; attempt++) {
        round->arrived[0] = self->peers[0].nonce != 0;
        CS_TRY(pause_before_looking(self, round, attempt));
        bool gone = has_gone(self, 0); /* before looking, since it may leave a last letter */
        letter in;
        size_t bytes = all_bytes;
        if (!take(self, mailbox(self, self->common.rank, "reply"), &in, round->all, &bytes) ||
            in.reader_nonce != self->nonce || !cs_bootstrap_reply_is_valid(&in.reply)) {
            CS_TRY(gone ? cs_bootstrap_lose(0) : COLLSHIM_OK);
            continue;
        }
        if (in.is_challenge) {
            meet_peer(self, 0, in.writer_nonce);
            attempt = 0;
            CS_TRY(post_request(self, round));
        } else if (in.reply.status != COLLSHIM_OK || bytes == all_bytes) {
            *reply = in.reply;
            return COLLSHIM_OK;
        }
    }
}

static collshim_status ask(cs_bootstrap *bootstrap, cs_bootstrap_round *round,
                           cs_bootstrap_reply *reply) {
    folder_bootstrap *self = (folder_bootstrap *)bootstrap;
    CS_TRY(post_request(self, round));
    collshim_status status = await_reply(self, round, reply);
    self->met = true;
    if (status != COLLSHIM_OK || reply->status != COLLSHIM_OK) {
        unlinkat(self->folder, mailbox(self, bootstrap->rank, "request").chars, 0);
    }
    return status;
}

static void close_bootstrap(cs_bootstrap *bootstrap) {
    folder_bootstrap *self = (folder_bootstrap *)bootstrap;
    cs_claim_drop(&self->claims);
    close(self->folder);
    free(bootstrap);
}

collshim_status cs_bootstrap_in_folder(const cs_bootstrap *common, const char *folder,
                                       cs_bootstrap **bootstrap) {
    static const cs_bootstrap_medium medium = {collect, answer, ask, close_bootstrap};
    uint64_t nonce;
    if (getrandom(&nonce, sizeof nonce, 0) != sizeof nonce) {
        return cs_error(COLLSHIM_ERROR_SYSTEM, "getrandom failed: %m");
    }
    int opened = mkdir(folder, S_IRWXU) == 0 || errno == EEXIST
                     ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                     : -1;
    if (opened < 0) {
        return cs_error(
            COLLSHIM_ERROR_LAUNCH,
            "COLLSHIM_RENDEZVOUS_DIR is \"%s\", which cannot be used as a folder: %m.%s", folder,
            cs_limit_advice(errno));
    }
    folder_bootstrap *self = calloc(1, sizeof *self + (size_t)common->size * sizeof *self->peers);
    if (!self) {
        close(opened);
        return cs_no_memory();
    }
    self->common = *common;
    self->common.medium = &medium;
    self->folder = opened;
    self->nonce = nonce | 1; /* 0 stands for a nonce that is not known */
    snprintf(self->common.place, sizeof self->common.place, "in %s", folder);
    snprintf(self->draft.chars, sizeof self->draft.chars, "collshim-%" PRIx64 ".draft", nonce);
    self->claims = (cs_claims){opened, cs_identity_hash(&common->job), common->rank, -1};
    if (!cs_claim_stake(&self->claims)) {
        collshim_status status = cs_bootstrap_dispute(&self->common, common->rank);
        close_bootstrap(&self->common);
        return status;
    }
    *bootstrap = &self->common;
    return COLLSHIM_OK;
}
