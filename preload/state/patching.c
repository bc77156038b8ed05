#include "preload/state/patching.h"

#include "preload/system/hook.h"

struct attachment attachment = {.magic = ATTACHMENT_MAGIC};
extern HOOK struct attachment libtrace_attachment __attribute__((alias("attachment")));

struct patching patching;
__thread bool in_patched_function;

enum ring_obstacle patching_obstacle(enum ring_obstacle found)
{
    if (attachment.is_injected)
        return attachment.is_closed ? RING_HALF_ATTACHED : RING_NO_OBSTACLE;
    if (patching.verdict == PLAN_REFUSED)
        return RING_NOT_PATCHED;
    return found == RING_OWN_ALLOCATOR && patching.has_malloc ? RING_NO_OBSTACLE : found;
}
