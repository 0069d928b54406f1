#include "cxx_library.h"

#include "output.h"

// Both libraries pass a pointer argument by its address. Here word 1 of the callable holds the callback.
static bool invoke(const void *const *callable, const void *, const void *const *second) {
  return ((Callback *)callable[1])(*second);
}

// MNN takes its callbacks by reference and only calls them.
static void unexpected(void) { fail("this MNN copies its callbacks, which edgekit does not support"); }

void make_function(CxxFunction *function, CxxLibrary library, Callback *callback) {
  // Two destructors, two ways to clone and two to destroy come before operator().
  static const void *const VTABLE[] = {unexpected, unexpected, unexpected, unexpected, unexpected, unexpected, invoke};
  if (library == LIBCXX) {
    // Four words of room for the callable, then a pointer to it.
    *function = (CxxFunction){{VTABLE, callback, 0, 0, function}};
  } else {
    // Two words of room for the callable, then its manager and its invoker.
    *function = (CxxFunction){{0, callback, unexpected, invoke}};
  }
}

const char *string_text(const void *string, CxxLibrary library) {
  const char *const *words = string;
  // Both of libstdc++'s strings start with the pointer. In libc++, the lowest bit says that the text is elsewhere.
  if (library == LIBSTDCXX) return words[0];
  return *(const char *)string & 1 ? words[2] : (const char *)string + 1;
}
