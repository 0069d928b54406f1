#include "records.h"

#include <stdarg.h>

#include "clock.h"

void record(Records *records, const char *kind, const char *engine, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fprintf(records->file, "%s\t%s\t", kind, engine);
  vfprintf(records->file, format, arguments);
  va_end(arguments);
  fputc('\n', records->file);
  // On a terminal, which adbd gives to the direct transport, the line's end has flushed already, and failed there.
  if (fflush(records->file) || ferror(records->file)) records->is_broken = true;
  records->last_ms = now_milliseconds();
}

void show_life(Records *records) {
  if (now_milliseconds() - records->last_ms >= HEARTBEAT_MS) record(records, "alive", "", "null");
}
