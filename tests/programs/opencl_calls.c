/* Transfers of known sizes, a composite, a rejected call and a command that never runs. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>

#include "tracemill.h"

int main(void) {
    static char host[4096];
    cl_platform_id platform;
    cl_device_id device;
    cl_event map, unmap;
    cl_queue_properties asked[8] = {0};
    size_t asked_size = 0;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    const cl_queue_properties list[] = {CL_QUEUE_PROPERTIES, 0, 0};
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, list, NULL);
    clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof asked, asked, &asked_size);
    printf("properties %zu %d\n", asked_size, (int)asked[1]);

    const cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    const cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 8, .image_height = 8};
    const size_t origin[3] = {0, 0, 0}, region[3] = {8, 4, 1};
    cl_mem image = clCreateImage(context, 0, &format, &shape, NULL, NULL);
    cl_mem a = clCreateBuffer(context, 0, sizeof host, NULL, NULL), b = clCreateBuffer(context, 0, sizeof host, NULL, NULL);
    clEnqueueFillBuffer(queue, a, host, 1, 0, 4096, 0, NULL, NULL);
    clEnqueueWriteBuffer(queue, a, CL_TRUE, 0, 1000, host, 0, NULL, NULL);
    clEnqueueCopyBuffer(queue, a, b, 0, 0, 2000, 0, NULL, NULL);
    clEnqueueReadBufferRect(queue, b, CL_TRUE, origin, origin, region, 0, 0, 0, 0, host, 0, NULL, NULL);
    clEnqueueWriteImage(queue, image, CL_FALSE, origin, region, 0, 0, host, 0, NULL, NULL);
    clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL);
    printf("rejected %d\n", clEnqueueReadBuffer(queue, a, CL_TRUE, 0, 1 << 20, host, 0, NULL, NULL));

    void *mapped = clEnqueueMapBuffer(queue, a, CL_TRUE, CL_MAP_WRITE, 0, 64, 0, NULL, &map, NULL);
    clEnqueueUnmapMemObject(queue, a, mapped, 0, NULL, &unmap);
    clWaitForEvents(1, &unmap);
    tracemill_composite(map, unmap, "mapped");

    cl_event never = clCreateUserEvent(context, NULL);
    clEnqueueMarkerWithWaitList(queue, 1, &never, NULL);
    return 0;
}
