#include "preload/lifecycle/thread.h"
#include "preload/sampling/fast_path.h"

/* For libtrace-cursor, which must keep its own memory out of the ring that it reads. Sets whether
 * this thread's allocator calls go unrecorded, and returns what was set before. */
HOOK int libtrace_mute_thread_(int muted);

int libtrace_mute_thread_(int muted)
{
    bool before = this_thread.muted;
    this_thread.muted = muted != 0;
    /* The hooks' shortest path does not look at `muted`. The next recorded call reopens it. */
    fast_path_suspend();
    return before;
}
