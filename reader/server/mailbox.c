#include "reader/server/mailbox.h"

struct mailbox {
    GMutex lock; /* for all the rest */
    GCond changed;
    GBytes *contents;
    uint64_t version;
    bool awaited; /* until the next put, even if the taker has given up: it will ask again */
    bool closed;
};

struct mailbox *mailbox_new(void)
{
    struct mailbox *mailbox = g_new0(struct mailbox, 1);
    g_mutex_init(&mailbox->lock);
    g_cond_init(&mailbox->changed);
    return mailbox;
}

void mailbox_free(struct mailbox *mailbox)
{
    g_bytes_unref(mailbox->contents);
    g_cond_clear(&mailbox->changed);
    g_mutex_clear(&mailbox->lock);
    g_free(mailbox);
}

void mailbox_put(struct mailbox *mailbox, GBytes *contents)
{
    g_mutex_lock(&mailbox->lock);
    g_bytes_unref(mailbox->contents);
    mailbox->contents = contents;
    mailbox->version++;
    mailbox->awaited = false;
    g_cond_broadcast(&mailbox->changed);
    g_mutex_unlock(&mailbox->lock);
}

void mailbox_close(struct mailbox *mailbox)
{
    g_mutex_lock(&mailbox->lock);
    mailbox->closed = true;
    g_cond_broadcast(&mailbox->changed);
    g_mutex_unlock(&mailbox->lock);
}

bool mailbox_is_awaited(struct mailbox *mailbox)
{
    g_mutex_lock(&mailbox->lock);
    bool awaited = mailbox->awaited;
    g_mutex_unlock(&mailbox->lock);
    return awaited;
}

uint64_t mailbox_version(struct mailbox *mailbox)
{
    g_mutex_lock(&mailbox->lock);
    uint64_t version = mailbox->version;
    g_mutex_unlock(&mailbox->lock);
    return version;
}

GBytes *mailbox_take(struct mailbox *mailbox, uint64_t *version, int64_t timeout_us)
{
    int64_t deadline_us = g_get_monotonic_time() + timeout_us;
    g_mutex_lock(&mailbox->lock);
    mailbox->awaited |= mailbox->version == *version;
    while (mailbox->version == *version && !mailbox->closed &&
           g_cond_wait_until(&mailbox->changed, &mailbox->lock, deadline_us))
        continue;
    GBytes *contents = mailbox->version == *version ? NULL : g_bytes_ref(mailbox->contents);
    *version = mailbox->version;
    g_mutex_unlock(&mailbox->lock);
    return contents;
}
