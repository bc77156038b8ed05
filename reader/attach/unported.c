#include "config.h"

#include "reader/attach/attach.h"

bool attach_process(int pid, G_GNUC_UNUSED const struct attach_options *options,
                    G_GNUC_UNUSED uint64_t *pause_ns, GError **error)
{
    return fail(error,
                "cannot attach to process %d: attaching is not ported to " HOST_PROCESSOR
                ", only to x86-64; start the program with LD_PRELOAD=libtrace.so",
                pid);
}

bool detach_process(int pid, G_GNUC_UNUSED uint64_t *pause_ns, GError **error)
{
    return fail(error, "cannot detach from process %d: attaching is not ported to " HOST_PROCESSOR,
                pid);
}
