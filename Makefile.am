# One non-recursive build. Each folder lists its own files in a local.am.

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)
AM_CFLAGS = -std=gnu11 $(WARNING_FLAGS)
AM_CXXFLAGS = -std=gnu++17 $(WARNING_FLAGS)

bin_PROGRAMS =
noinst_PROGRAMS =
noinst_LIBRARIES =
check_PROGRAMS =
unit_tests =
EXTRA_DIST = bootstrap docs
CLEANFILES =

include ringbuf/local.am
include preload/local.am
include examples/local.am
if BUILD_READER
include reader/local.am
include tests/local.am

# What .ci/lint gives clang-tidy. Other projects' headers are not ours to lint.
lint_includes = $(READER_CFLAGS) $(CMOCKA_CFLAGS)
lint-flags: $(BUILT_SOURCES)
	@echo '$(DEFS) -D_GNU_SOURCE -I$(abs_top_srcdir) -I$(abs_top_builddir)' \
		'-I$(abs_top_srcdir)/reader/cursor/include' \
		'-I$(abs_top_srcdir)/preload/include $(lint_includes:-I%=-isystem %)'
.PHONY: lint-flags
endif
