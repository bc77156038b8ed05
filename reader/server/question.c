#include "reader/server/question.h"

enum { PATIENCE_US = 30 * G_USEC_PER_SEC };

struct question *question_new(const struct resource *resource, unsigned seconds,
                              const char *process)
{
    struct question *question = g_atomic_rc_box_new(struct question);
    question->resource = resource;
    question->asked_us = g_get_monotonic_time();
    question->about_us = question->asked_us + (int64_t)seconds * G_USEC_PER_SEC;
    question->deadline_us = question->about_us + PATIENCE_US;
    question->process = g_strdup(process);
    question->answer = mailbox_new();
    return question;
}

struct question *question_ref(struct question *question)
{
    return g_atomic_rc_box_acquire(question);
}

static void clear_question(void *question)
{
    g_free(((struct question *)question)->process);
    mailbox_free(((struct question *)question)->answer);
}

void question_unref(void *question)
{
    g_atomic_rc_box_release_full(question, clear_question);
}
