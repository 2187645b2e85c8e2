/* Prints the microseconds that an empty kernel takes, from its enqueue to the end of its batch. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <time.h>

enum { BATCHES = 500, BATCH = 100 };

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

int main(void) {
    const char *source = "kernel void empty(void) {}";
    const size_t one = 1;
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, NULL, NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "empty", NULL);

    double start = 0;
    for (int batch = -1; batch < BATCHES; batch++) {
        /* The first batch pays for compiling the kernel. */
        if (batch == 0) start = microseconds();
        for (int i = 0; i < BATCH; i++)
            if (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL) != CL_SUCCESS) return 1;
        clFinish(queue);
    }
    printf("%f\n", (microseconds() - start) / (BATCHES * BATCH));
    return 0;
}
