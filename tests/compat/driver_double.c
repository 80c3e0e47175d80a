/* A stand-in for libcuda: CUDA 12.4 with two sm_80 GPUs, of which the second is open. Its linker takes PTX up
   to 8.4, and its "cubin" is the number of the GPU whose context linked it, followed by the PTX.
   DOUBLE_INIT is the status of cuInit, or "crash" or "hang". DOUBLE_LINK is a status for cuLinkAddData. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct { char *log, image[4096]; } Link;
static __thread long current;

static const char *setting(const char *name) { return getenv(name) ? getenv(name) : "0"; }

int cuInit(int flags) {
    if (!strcmp(setting("DOUBLE_INIT"), "crash")) raise(SIGSEGV);
    if (!strcmp(setting("DOUBLE_INIT"), "hang")) pause();
    return atoi(setting("DOUBLE_INIT"));
}
int cuDriverGetVersion(int *version) { *version = 12040; return 0; }
int cuGetErrorName(int code, const char **text) { *text = "CUDA_ERROR"; return 0; }
int cuGetErrorString(int code, const char **text) { *text = "it failed"; return 0; }
int cuDeviceGetCount(int *count) { *count = 2; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strcpy(name, "Double"); return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) { *value = attribute == 75 ? 8 : 0; return 0; }
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) { *active = device; return 0; }
int cuDevicePrimaryCtxRetain(long *context, int device) { *context = device + 1; return 0; }
int cuDevicePrimaryCtxRelease(int device) { return 0; }
int cuCtxGetCurrent(long *context) { *context = current; return 0; }
int cuCtxGetDevice(int *device) { *device = current - 1; return 0; }
int cuCtxPushCurrent_v2(long context) { current = context; return 0; }
int cuCtxPopCurrent_v2(long *context) { current = 0; return 0; }

int cuLinkCreate_v2(int count, int *keys, void **values, Link **link) {
    *link = calloc(1, sizeof(Link));
    for (int i = 0; i < count; i++) if (keys[i] == 5) (*link)->log = values[i];
    return current ? 0 : 201;
}
int cuLinkAddData_v2(Link *link, int kind, char *ptx) {
    int major, minor;
    sscanf(strstr(ptx, ".version"), ".version %d.%d", &major, &minor);
    if (10 * major + minor > 84) {
        sprintf(link->log, "fatal   : Unsupported .version %d.%d; current version is '8.4'", major, minor);
        return 222;
    }
    snprintf(link->image, sizeof link->image, "%ld%s", current - 1, ptx);
    return atoi(setting("DOUBLE_LINK"));
}
int cuLinkComplete(Link *link, char **image, size_t *size) { *size = strlen(*image = link->image); return 0; }
int cuLinkDestroy(Link *link) { free(link); return 0; }
