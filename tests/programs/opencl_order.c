/* The second queue waits 200 ms for the first through a wait list, and then as long for the host. */
#define CL_TARGET_OPENCL_VERSION 120
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
    const char pattern = 1;
    cl_platform_id platform;
    cl_device_id device;
    cl_event event;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue first = clCreateCommandQueue(context, device, 0, NULL);
    cl_command_queue second = clCreateCommandQueue(context, device, 0, NULL);
    cl_mem a = clCreateBuffer(context, 0, 64, NULL, NULL), b = clCreateBuffer(context, 0, 64, NULL, NULL);
    cl_event gate = clCreateUserEvent(context, NULL);

    clEnqueueFillBuffer(second, b, &pattern, 1, 0, 64, 0, NULL, NULL);
    clFinish(second);
    clEnqueueFillBuffer(first, a, &pattern, 1, 0, 64, 1, &gate, &event);
    printf("copy %d\n", clEnqueueCopyBuffer(second, a, b, 0, 0, 64, 1, &event, NULL));
    printf("barrier %d\n", clEnqueueBarrier(second));
    printf("no list %d\n", clEnqueueCopyBuffer(second, a, b, 0, 0, 64, 3, NULL, NULL));
    usleep(200000);
    clSetUserEventStatus(gate, CL_COMPLETE);
    clFinish(second);
    usleep(200000);
    clEnqueueFillBuffer(second, b, &pattern, 1, 0, 64, 0, NULL, NULL);
    return clFinish(second);
}
