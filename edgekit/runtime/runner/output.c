#include "output.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void print_json_string(const char *text) {
  putchar('"');
  for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
    if (*c < ' ' || *c == '"' || *c == '\\') printf("\\u%04x", *c);
    else putchar(*c);
  }
  putchar('"');
}

void fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vfprintf(stderr, format, arguments);
  va_end(arguments);
  fputc('\n', stderr);
  exit(1);
}
