#include "output.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

FILE *replies;

void open_replies(void) {
  replies = fdopen(dup(STDOUT_FILENO), "w");
  if (!replies || dup2(STDERR_FILENO, STDOUT_FILENO) < 0) fail("cannot write to stdout");
}

void print_json_string(const char *text) {
  fputc('"', replies);
  for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
    if (*c < ' ' || *c == '"' || *c == '\\') fprintf(replies, "\\u%04x", *c);
    else fputc(*c, replies);
  }
  fputc('"', replies);
}

void fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fflush(stdout);
  vfprintf(stderr, format, arguments);
  va_end(arguments);
  fputc('\n', stderr);
  exit(1);
}

void *resize(void *memory, size_t size) {
  memory = realloc(memory, size ? size : 1);
  if (!memory) fail("out of memory");
  return memory;
}

Bytes copy_bytes(Bytes bytes) { return (Bytes){memcpy(resize(NULL, bytes.size), bytes.data, bytes.size), bytes.size}; }

void print_gpu(const EdgekitGpu *gpu, const char *api) {
  fprintf(replies, ", \"gpu\": {\"name\": ");
  print_json_string(gpu->name);
  fprintf(replies, ", \"api\": \"%s\", \"driver\": ", api);
  print_json_string(gpu->driver);
  fprintf(replies, ", \"software\": %s, \"precision\": \"%s\"}", gpu->is_software ? "true" : "false", gpu->precision);
}

void require_precision(const EdgekitGpu *gpu, const char *precision) {
  if (strcmp(gpu->precision, precision)) fail("%s has no fp16 arithmetic", gpu->name);
}
