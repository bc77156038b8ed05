/* Starts threads that take no signals, so that those interrupt the thread that waits for them. */
#pragma once

#include <glib.h>

/* As g_thread_new(). */
GThread *thread_without_signals(const char *name, GThreadFunc work, void *argument);
