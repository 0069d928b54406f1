#include "opencl.h"

#include <dlfcn.h>
#include <stdio.h>

// An app may load only by name, and only what its manifest declares. The shell needs whole paths.
static const char *const LIBRARIES[] = {
#ifdef __ANDROID__
    "libOpenCL.so",
    "libOpenCL-pixel.so",
    "libOpenCL-car.so",
    "libGLES_mali.so",
    "libPVROCL.so",
    "/vendor/lib64/libOpenCL.so",
    "/vendor/lib64/libOpenCL-pixel.so",
    "/vendor/lib64/egl/libGLES_mali.so",
    "/vendor/lib64/libPVROCL.so",
    "/odm/lib64/libOpenCL.so",
    "/system/lib64/egl/libGLES_mali.so",
#elif defined(__APPLE__)
    "/System/Library/Frameworks/OpenCL.framework/OpenCL",
#elif defined(_WIN32)
    "OpenCL.dll",
#else
    "libOpenCL.so.1",
#endif
};

// A process that an app starts has no /vendor in its linker namespace. Android's own graphics loader reaches the
// vendor's libraries through this function, and so does LiteRT.
static void *open_as_vendor_library(const char *path) {
  void *support = dlopen("libvndksupport.so", RTLD_NOW | RTLD_LOCAL);
  void *(*open_in_sphal)(const char *, int) = support ? dlsym(support, "android_load_sphal_library") : NULL;
  return open_in_sphal ? open_in_sphal(path, RTLD_NOW | RTLD_LOCAL) : NULL;
}

static bool load_library(const char *path, OpenCl *cl, char *problem, size_t problem_size) {
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) snprintf(problem, problem_size, "no OpenCL library can be loaded (%s)", dlerror());
  if (!library && !(library = open_as_vendor_library(path))) return false;
  // A Pixel's library must be switched on, and hands out its functions itself.
  void (*enable)(void) = dlsym(library, "enableOpenCL");
  void *(*find)(const char *) = dlsym(library, "loadOpenCLPointer");
  if (enable) enable();
  const char *missing = NULL;
#define FIND(result, name, ...) \
  if (!(cl->name = find ? find("cl" #name) : dlsym(library, "cl" #name))) missing = "cl" #name;
  OPENCL_FUNCTIONS(FIND)
  if (missing) snprintf(problem, problem_size, "%s is not an OpenCL 1.2 library: it lacks %s", path, missing);
  return !missing;
}

bool load_opencl(const char *path, OpenCl *cl, char *problem, size_t problem_size) {
  if (load_library(*path ? path : LIBRARIES[0], cl, problem, problem_size)) return true;
  // The first name's error says the most, so it is kept.
  for (size_t i = 1; !*path && i < sizeof LIBRARIES / sizeof *LIBRARIES; i++)
    if (load_library(LIBRARIES[i], cl, NULL, 0)) return true;
  return false;
}
