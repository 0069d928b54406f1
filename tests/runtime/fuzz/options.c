// The input is keys and values, one a line.
#include "planner/options.h"

#include "adapters/litert/plugin.h"
#include "harness.h"

enum { MOST_WORDS = 32 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *text = strndup((const char *)data, size), *rest = text, error[EDGEKIT_ERROR_BYTES] = "";
  const char *keys[MOST_WORDS], *values[MOST_WORDS];
  size_t count = 0;
  for (; count < MOST_WORDS && (keys[count] = strsep(&rest, "\n")) && (values[count] = strsep(&rest, "\n")); count++) {
    if (strcmp(keys[count], "tuning")) continue;
    // The value is the file's content, as the fuzzer must not choose paths.
    write_file("tuning", values[count], strlen(values[count]));
    values[count] = "tuning";
  }
  Options options;
  if (parse_options(keys, values, count, &options, error, sizeof error)) {
    REQUIRE(options.threads >= 0 && options.threads <= 256 && options.trial >= 0 && options.trial <= 255);
    REQUIRE(options.floats && options.int8 && options.fp32);
    REQUIRE(options.gpu.precision <= GPU_FP16 && options.gpu.reading <= READ_IMAGES);
  } else {
    REQUIRE(strstr(error, "edgekit delegate: ") == error);
  }
  free_tuning(&options.tuning);
  free(text);
  return 0;
}
