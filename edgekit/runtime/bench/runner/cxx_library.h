// The two types of the C++ library that MNN's callbacks need, which each library lays out in its own way.
// Android's MNN is built with libc++, and the Python wheel's with libstdc++.
#pragma once

#include <stdbool.h>

typedef enum { LIBSTDCXX, LIBCXX } CxxLibrary;

// Stands for std::function<bool(const First &, const Second *)>, of which only the second argument is passed on.
typedef bool Callback(const void *second);

typedef struct {
  _Alignas(16) const void *words[6];
} CxxFunction;

// The function points into itself, so it must not be moved.
void make_function(CxxFunction *function, CxxLibrary library, Callback *callback);

const char *string_text(const void *string, CxxLibrary library);
