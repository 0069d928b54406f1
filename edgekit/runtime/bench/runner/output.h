// An engine's replies, which are one line of JSON each, and its failures.
#pragma once

#include <stdio.h>

#include "adapters/litert/plugin.h"

#include "engine.h"

extern FILE *replies;

// Keeps stdout for replies. Whatever a library prints there goes to stderr.
void open_replies(void);

void print_json_string(const char *text);

// Prints the message on stderr and exits with status 1.
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Like realloc, but never returns null.
void *resize(void *memory, size_t size);

// The caller frees the copy.
Bytes copy_bytes(Bytes bytes);

// As a further member of an object.
void print_gpu(const EdgekitGpu *gpu, const char *api);

// Without fp16 arithmetic a GPU runs in another precision, whose times would have the wrong name.
void require_precision(const EdgekitGpu *gpu, const char *precision);
