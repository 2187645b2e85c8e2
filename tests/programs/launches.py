"""Ten launches and one read, on a queue that was not asked to profile."""

import numpy
import pyopencl

SOURCE = "kernel void increment(global int *cells) { cells[get_global_id(0)] += 1; }"

context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1])
queue = pyopencl.CommandQueue(context)
cells = numpy.zeros(256, numpy.int32)
buffer = pyopencl.Buffer(context, pyopencl.mem_flags.COPY_HOST_PTR, hostbuf=cells)
increment = pyopencl.Program(context, SOURCE).build().increment
for _ in range(10):
    increment(queue, cells.shape, None, buffer)
read = pyopencl.enqueue_copy(queue, cells, buffer)
try:
    print(read.profile.end)
except pyopencl.Error:
    print("no profile")
print(queue.properties, cells.sum())
