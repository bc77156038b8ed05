/* Looks at each module that is loaded after the start, before it is bound: for unhooked.h,
 * scopes.h and dlsym_users.h, and for its operators.
 *
 * In a program without C++, the hooks are the only operator new and delete that a plugin finds
 * before its own. So they step aside once a plugin that has its own is about to be bound. Its
 * blocks are then seen where it gets them, from malloc or mmap; or by stubs, if it is an allocator.
 */
#pragma once

#include "preload/loader/scopes.h"

/* In a new image. Where the loader's calls will not be followed, the hooks step aside at once. */
void plugins_start_process(bool follows_loader);

/* The loader has allocated a block while it holds its lock, or is about to free one. `also_inspect`
 * may be NULL, and may be given a module again. */
void plugins_loader_allocated(bool is_attached, module_visitor *also_inspect);
void plugins_loader_frees(const void *block);
