/* A libcuda.so.1 that reports one GPU of capability $FAKE_GPU, or none if that is 0. */
#include <stdlib.h>
#include <string.h>

static int capability(void) { return atoi(getenv("FAKE_GPU")); }

int cuInit(unsigned flags) { return capability() > 0 ? 0 : capability() ? 803 : 100; }
int cuGetErrorString(int error, const char **text) { return *text = "driver mismatch", 0; }
int cuCtxGetDevice(int *device) { return 201; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetName(char *name, int length, int device) { return strncpy(name, "Fake", length), 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
    return *value = attribute == 75 ? capability() / 10 : capability() % 10, 0;
}
