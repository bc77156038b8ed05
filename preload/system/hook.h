/* Marks what libtrace.so exports. All else is hidden. */
#pragma once

#define HOOK __attribute__((visibility("default")))
