/* A request for a resource, on its way from one of the server's threads to the reader's. */
#pragma once

#include "reader/server/mailbox.h"

struct resource {
    const char *path; /* NULL ends a list */
    const char *content_type;
    bool needs_token;
    bool takes_seconds;
};

/* Both threads hold a reference. Nothing in it changes, but for what the mailbox holds. */
struct question {
    const struct resource *resource;
    int64_t asked_us;       /* on the monotonic clock, as are the next two */
    int64_t about_us;       /* the moment to describe; if later, the change until then is wanted */
    int64_t deadline_us;    /* after which nobody waits for the answer */
    char *process;          /* the parameter of that name; may be NULL */
    struct mailbox *answer; /* gets no bytes if there is no such thing */
};

/* `seconds` is 0 for the present. */
struct question *question_new(const struct resource *resource, unsigned seconds,
                              const char *process);
struct question *question_ref(struct question *question);
void question_unref(void *question);
