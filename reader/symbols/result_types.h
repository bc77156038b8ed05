/* What a function's declaration says about handing memory to its caller. */
#pragma once

#include <elfutils/libdw.h>

#include "reader/model/code.h"

enum result_type result_type_of(Dwarf_Die *function);
