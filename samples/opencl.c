/* Two queues that compute at the same time: the program behind opencl.bin.
 * It prints its commands' times as cf4ocl would export them, so that they can be compared.
 *
 *     tracemill header > tracemill.h
 *     cc opencl.c -o opencl -lOpenCL
 *     tracemill record -o opencl.bin -- ./opencl
 */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#include "tracemill.h"

enum { QUEUES = 2, ROUNDS = 3, STEPS = 3, CELLS = 1 << 18 };

static const char *source =
    "void churn(global uint *cells, int turns) { uint x = cells[0]; while (turns--) x = x * x + 12345 + (x >> 7); cells[0] = x; }"
    "kernel void simulate(global uint *cells) { churn(cells, 30000000); }"
    "kernel void render(global uint *cells) { churn(cells, 20000000); }";

static void check(cl_int status) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "OpenCL error %d\n", status);
        exit(1);
    }
}

static unsigned long long instant(cl_event event, cl_profiling_info which) {
    cl_ulong time;
    check(clGetEventProfilingInfo(event, which, sizeof time, &time, NULL));
    return time;
}

int main(void) {
    static cl_uint cells[QUEUES][CELLS];
    const char *queue_names[QUEUES] = {"physics", "graphics"};
    const char *names[QUEUES][STEPS] = {{"upload", "simulate", "READ_BUFFER"}, {"upload", "render", "READ_BUFFER"}};
    const cl_queue_properties profiling[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    const size_t one = 1;
    cl_platform_id platform;
    cl_device_id device;
    cl_command_queue queues[QUEUES];
    cl_kernel kernels[QUEUES];
    cl_mem buffers[QUEUES];
    cl_event events[ROUNDS][QUEUES][STEPS];

    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    check(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
    for (int q = 0; q < QUEUES; q++) {
        queues[q] = clCreateCommandQueueWithProperties(context, device, profiling, NULL);
        tracemill_name_queue(queues[q], queue_names[q]);
        buffers[q] = clCreateBuffer(context, 0, sizeof cells[q], NULL, NULL);
        kernels[q] = clCreateKernel(program, names[q][1], NULL);
        check(clSetKernelArg(kernels[q], 0, sizeof(cl_mem), &buffers[q]));
    }

    tracemill_stopwatch_start();
    for (int round = 0; round < ROUNDS; round++) {
        for (int q = 0; q < QUEUES; q++) {
            cl_event *steps = events[round][q];
            check(clEnqueueWriteBuffer(queues[q], buffers[q], CL_TRUE, 0, sizeof cells[q], cells[q], 0, NULL, &steps[0]));
            tracemill_name_command(steps[0], "upload");
        }
        for (int q = 0; q < QUEUES; q++) {
            cl_event *steps = events[round][q];
            check(clEnqueueNDRangeKernel(queues[q], kernels[q], 1, NULL, &one, &one, 0, NULL, &steps[1]));
            check(clEnqueueReadBuffer(queues[q], buffers[q], CL_FALSE, 0, sizeof cells[q], cells[q], 0, NULL, &steps[2]));
            check(clFlush(queues[q]));
        }
        check(clWaitForEvents(1, &events[round][0][2]));
        check(clFinish(queues[1]));
    }
    tracemill_stopwatch_stop();

    for (int round = 0; round < ROUNDS; round++)
        for (int q = 0; q < QUEUES; q++)
            for (int step = 0; step < STEPS; step++) {
                cl_event event = events[round][q][step];
                printf("%s\t%llu\t%llu\t%s\n", queue_names[q], instant(event, CL_PROFILING_COMMAND_START),
                       instant(event, CL_PROFILING_COMMAND_END), names[q][step]);
                clReleaseEvent(event);
            }
    return 0;
}
