AC_INIT([libtrace], [0.2.0])
AC_CONFIG_SRCDIR([ringbuf/format/vocabulary.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AS
AC_SUBST([ARFLAGS], [cr])
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG

AC_ARG_ENABLE([werror],
    [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
WARNING_FLAGS="-Wall -Wextra"
AS_IF([test "x$enable_werror" = xyes], [WARNING_FLAGS="$WARNING_FLAGS -Werror"])
AC_SUBST([WARNING_FLAGS])

# The shim.
AC_CHECK_FUNC([_dl_find_object], [],
    [AC_MSG_ERROR([building needs glibc 2.35 or newer; a libtrace.so from such a system runs on 2.28])])
# Where the stack walker has no port, libunwind takes its place.
AS_CASE([$host],
    [*x32 | *ilp32], [walker_port=none],
    [x86_64-*], [walker_port=x86_64],
    [aarch64-*], [walker_port=aarch64],
    [walker_port=none])
AS_IF([test $walker_port != none],
    [AC_DEFINE([WALKER_HAS_PORT], [1], [Define if the stack walker works without libunwind.])])
AM_CONDITIONAL([WALKER_HAS_PORT], [test $walker_port != none])
AM_CONDITIONAL([WALKER_PORT_X86_64], [test $walker_port = x86_64])
AM_CONDITIONAL([WALKER_PORT_AARCH64], [test $walker_port = aarch64])

# The reader.
AC_ARG_ENABLE([reader],
    [AS_HELP_STRING([--disable-reader],
        [build only libtrace.so, which needs nothing but the C library])])
AM_CONDITIONAL([BUILD_READER], [test "x$enable_reader" != xno])
AS_IF([test "x$enable_reader" != xno],
    [PKG_CHECK_MODULES([READER], [glib-2.0 >= 2.72 libdw libelf libzstd zlib])])

# Where tracereader looks for libtrace.so. The folders' values refer to each other, two deep.
expand_folder() (
    test "x$prefix" = xNONE && prefix=$ac_default_prefix
    test "x$exec_prefix" = xNONE && exec_prefix=$prefix
    eval "folder=\"$1\""
    eval "echo \"$folder\""
)
AC_DEFINE_UNQUOTED([BINDIR], ["$(expand_folder "$bindir")"], [Where tracereader is installed.])
AC_DEFINE_UNQUOTED([LIBDIR], ["$(expand_folder "$libdir")"], [Where libtrace.so is installed.])

# The cursor library, which looks up no symbols.
AS_IF([test "x$enable_reader" != xno], [PKG_CHECK_MODULES([CURSOR], [glib-2.0 libelf libzstd zlib])])

# The commands' manual pages and completion are written by a program that the build runs.
AM_CONDITIONAL([CAN_RUN_PROGRAMS], [test "x$cross_compiling" != xyes])

# The library's manual pages are made from docs/, which is installed in any case.
AC_ARG_VAR([LOWDOWN], [the Markdown translator, for the library's manual pages])
AC_PATH_PROG([LOWDOWN], [lowdown])
AS_IF([test -z "$LOWDOWN"], [AC_MSG_WARN([without lowdown, the library gets no manual pages])])
AM_CONDITIONAL([HAVE_LOWDOWN], [test -n "$LOWDOWN"])

# Symbols.
AS_IF([test "x$enable_reader" != xno], [
    PKG_CHECK_MODULES([LZMA], [liblzma])
    AC_CHECK_LIB([iberty], [cplus_demangle], [:],
        [AC_MSG_ERROR([libiberty is missing: install libiberty-dev or binutils-devel])])])
READER_CFLAGS="$READER_CFLAGS $LZMA_CFLAGS"
READER_LIBS="$READER_LIBS $LZMA_LIBS -liberty -ldl -pthread"

# The dashboard. Without these, `serve` and the HTML export say what to install.
AC_ARG_WITH([civetweb],
    [AS_HELP_STRING([--without-civetweb], [build no web server for 'tracereader serve'])])
have_civetweb=no
AS_IF([test "x$with_civetweb" != xno && test "x$enable_reader" != xno], [
    AC_CHECK_LIB([civetweb], [mg_websocket_write], [have_civetweb=yes])
    AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include <civetweb.h>]])], [], [have_civetweb=no])])
AS_IF([test $have_civetweb = yes], [READER_LIBS="$READER_LIBS -lcivetweb"],
    [test "x$with_civetweb" = xyes],
    [AC_MSG_ERROR([civetweb with WebSocket support is missing: install libcivetweb-dev])])
AM_CONDITIONAL([HAVE_CIVETWEB], [test $have_civetweb = yes])

AC_ARG_WITH([dygraphs],
    [AS_HELP_STRING([--with-dygraphs=DIR], [embed DIR/dygraph.min.js, for the dashboard's charts])])
AC_MSG_CHECKING([for dygraphs])
AS_CASE([$with_dygraphs],
    [no], [DYGRAPHS=],
    ["" | yes], [DYGRAPHS=/usr/share/javascript/dygraphs/dygraph.min.js],
    [/*], [DYGRAPHS=$with_dygraphs/dygraph.min.js],
    [DYGRAPHS=$PWD/$with_dygraphs/dygraph.min.js])
AS_IF([test -n "$DYGRAPHS" && test ! -f "$DYGRAPHS"], [
    AS_IF([test -n "$with_dygraphs"],
        [AC_MSG_ERROR([there is no $DYGRAPHS: install libjs-dygraphs])])
    DYGRAPHS=])
AC_MSG_RESULT([${DYGRAPHS:-no}])
AC_SUBST([DYGRAPHS])

# Sending OTLP. Only libcurl's header is needed here: the library is loaded when it is used.
AC_ARG_WITH([curl],
    [AS_HELP_STRING([--without-curl], [let 'tracereader export' write OTLP only to files])])
have_curl=no
AS_IF([test "x$with_curl" != xno && test "x$enable_reader" != xno],
    [PKG_CHECK_MODULES([CURL], [libcurl >= 7.66], [have_curl=yes], [have_curl=no])])
AS_IF([test $have_curl = yes], [READER_CFLAGS="$READER_CFLAGS $CURL_CFLAGS"],
    [test "x$with_curl" = xyes],
    [AC_MSG_ERROR([libcurl is missing: install libcurl4-openssl-dev or libcurl-devel])])
AM_CONDITIONAL([HAVE_CURL], [test $have_curl = yes])

# `query`, and the export of its tables.
AC_ARG_WITH([sqlite],
    [AS_HELP_STRING([--without-sqlite], [build without 'tracereader query'])])
have_sqlite=no
AS_IF([test "x$with_sqlite" != xno && test "x$enable_reader" != xno],
    [PKG_CHECK_MODULES([SQLITE], [sqlite3 >= 3.38], [have_sqlite=yes], [have_sqlite=no])])
AS_IF([test $have_sqlite = yes],
    [READER_CFLAGS="$READER_CFLAGS $SQLITE_CFLAGS" READER_LIBS="$READER_LIBS $SQLITE_LIBS"],
    [test "x$with_sqlite" = xyes],
    [AC_MSG_ERROR([SQLite 3.38 or newer is missing: install libsqlite3-dev or sqlite-devel])])
AM_CONDITIONAL([HAVE_SQLITE], [test $have_sqlite = yes])

# The screen of `top`, which otherwise prints plain lines.
AC_ARG_WITH([ncurses],
    [AS_HELP_STRING([--without-ncurses], [make tracereader top print only plain lines])])
have_ncurses=no
AS_IF([test "x$enable_reader" != xno && test "x$with_ncurses" != xno],
    [PKG_CHECK_MODULES([NCURSES], [ncursesw], [have_ncurses=yes],
        [AS_IF([test "x$with_ncurses" = xyes],
            [AC_MSG_ERROR([ncursesw is missing: install libncurses-dev or ncurses-devel])],
            [AC_MSG_WARN([without ncursesw, tracereader top prints only plain lines])])])])
AM_CONDITIONAL([HAVE_NCURSES], [test $have_ncurses = yes])

# Zydis decodes x86-64 code: for patching, and for the tail calls that --function must not miss.
AC_DEFINE_UNQUOTED([HOST_PROCESSOR], ["$host_cpu"], [For messages about what is not ported.])
have_zydis=no
AS_IF([test "x$enable_reader" != xno && test $walker_port = x86_64],
    [AC_CHECK_LIB([Zydis], [ZydisDecoderDecodeInstruction], [have_zydis=yes],
        [AC_MSG_ERROR([Zydis 4 is missing: install libzydis-dev or zydis-devel])])
     READER_LIBS="$READER_LIBS -lZydis"
     AC_DEFINE([HAVE_ZYDIS], [1], [Whether x86-64 code can be decoded.])])
AM_CONDITIONAL([HAVE_ZYDIS], [test $have_zydis = yes])

# The tests.
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])
# The system's Python comes first, since it is the one that has the system's pytest.
AC_ARG_VAR([PYTHON], [Python 3 with pytest and pytest-xdist, for the tests and benchmarks])
AC_ARG_VAR([PYTEST_FLAGS], [options for pytest in "make check"])
: "${PYTEST_FLAGS=-n 2}"
AC_PATH_PROG([PYTHON], [python3], [python3], [/usr/bin$PATH_SEPARATOR$PATH])

AC_CONFIG_FILES([Makefile])
AC_CONFIG_FILES([preload/include/libtrace.pc])
AC_CONFIG_FILES([reader/cursor/libtrace-cursor.pc])
AC_OUTPUT
