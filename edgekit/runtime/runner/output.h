// The runner's replies, which are one line of JSON each.
#pragma once

void print_json_string(const char *text);

// Prints the message on stderr and exits with status 1.
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
