# One non-recursive build. Each folder lists its own files in a local.am.

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)
AM_CFLAGS = -std=gnu11 $(WARNING_FLAGS)
AM_CXXFLAGS = -std=gnu++17 $(WARNING_FLAGS)

bin_PROGRAMS =
noinst_PROGRAMS =
noinst_LIBRARIES =
check_PROGRAMS =
unit_tests =
EXTRA_DIST = README.md CHANGELOG.md bootstrap docs .ci .debian .clang-format .clang-tidy .gitignore .ruff.toml
CLEANFILES =

# A generator that fails must not leave half a file that looks new.
.DELETE_ON_ERROR:

include ringbuf/local.am
include preload/local.am
include examples/local.am
include docs/man/local.am
if BUILD_READER
include reader/local.am
include tests/local.am

# What .ci/lint gives clang-tidy. Other projects' headers are not ours to lint.
lint_includes = $(READER_CFLAGS) $(CMOCKA_CFLAGS)
lint-flags: $(BUILT_SOURCES)
	@echo '$(DEFS) -D_GNU_SOURCE -I$(abs_top_srcdir) -I$(abs_top_builddir)' \
		'-I$(abs_top_srcdir)/reader/cursor/include' \
		'-I$(abs_top_srcdir)/preload/include $(lint_includes:-I%=-isystem %)'

package: dist
	$(top_srcdir)/.debian/build $(distdir).tar.gz debian-package
	@ls '$(abs_top_builddir)'/debian-package/*.deb

.PHONY: lint-flags package
endif

# Folders are distributed whole, so take out what tools and builds have left in them.
dist-hook:
if !BUILD_READER
	@echo 'A tarball needs all the parts: configure without --disable-reader.' >&2; exit 1
endif
	find '$(distdir)' \( -name __pycache__ -o -name '.*_cache' -o -name node_modules \
		-o -name .deps -o -name .dirstamp -o -name '*.o' -o -name '*~' \) -prune -exec rm -rf {} +

distclean-local:
	rm -rf debian-package aarch64 tests/fuzz/*-corpus
