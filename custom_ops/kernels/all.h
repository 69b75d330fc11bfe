// The kernels, written once for every device.
//
// `launch(device, problem)` cuts a problem into independent tasks and calls `device.run(kernel, plan)`. The device then
// calls `kernel(team, task)` for each. A team is one CPU thread with its vector lanes, or one CUDA block. It offers:
//
//   scratch                          plan.scratch floats of its own, in cache or shared memory
//   each(begin, end, f)              f(V{}, i): the elements from i on, as many as V has lanes
//   grid(rows, columns, f)           f(V{}, row, column), likewise along a row
//   move(begin, end, get, put)       put(i, get(V{}, i)), with many reads of main memory in flight
//   gather(rows, columns, get, put)  put(row, column, get(row, column)), likewise, one float at a time
//   cache(rows, count, columns, to)  the same Rows where they are quick to read again: in place, or copied to `to`
//
// Each of these is complete, for the whole team, when it returns. An element may be visited twice, so a step must not
// write what it reads.
//
// The kernels under cpu/ and gpu/ serve that device alone, some in place of a kernel here.
//
// Every device compiles these headers into a namespace of its own, NNCONV_TARGET. They use no template of the standard
// library that could leave code behind, as the linker might keep the AVX-512 copy for all.
#pragma once

#include "kernels/elementwise.h"
#include "kernels/formula.h"
#include "kernels/local.h"
#include "kernels/nailbed.h"
#include "kernels/norm.h"
