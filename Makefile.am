# One non-recursive build. Each folder lists its own files in a local.am.

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)
AM_CFLAGS = -std=gnu11 $(WARNING_FLAGS)
AM_CXXFLAGS = -std=gnu++17 $(WARNING_FLAGS)

bin_PROGRAMS =
noinst_PROGRAMS =
noinst_LIBRARIES =
check_PROGRAMS =
unit_tests =
EXTRA_DIST =
CLEANFILES =

include ringbuf/local.am
include preload/local.am
include reader/local.am
include tests/local.am
