// The emulator's runtime. It is one translation unit, so that the checks on an access inline.
// One host thread may use it at a time.
#include "state.h"

#include "faults.cpp"
#include "fibers.cpp"
#include "counts.cpp"
#include "memory.cpp"
#include "threads.cpp"
#include "numbers.cpp"
#include "ptx.cpp"
#include "wmma.cpp"
#include "api.cpp"
