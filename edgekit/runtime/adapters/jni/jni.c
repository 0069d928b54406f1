// The native methods of the app's Runner, and of the SDK's EdgekitDelegate and EdgekitAccelerator.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/scheduler/scheduler.h"
#include "adapters/litert/accelerator.h"

// JNIEnv points to a table of functions, whose positions the JNI specification fixes.
typedef void *const *JniEnv;
enum {
  FIND_CLASS = 6,
  THROW_NEW = 14,
  NEW_STRING_UTF = 167,
  GET_STRING_UTF_CHARS = 169,
  RELEASE_STRING_UTF_CHARS = 170
};

static const char *borrow(JniEnv *env, void *string) {
  return ((const char *(*)(JniEnv *, void *, uint8_t *))(*env)[GET_STRING_UTF_CHARS])(env, string, NULL);
}

static void give_back(JniEnv *env, void *string, const char *text) {
  if (text) ((void (*)(JniEnv *, void *, const char *))(*env)[RELEASE_STRING_UTF_CHARS])(env, string, text);
}

EDGEKIT_EXPORT uint8_t Java_org_edgekit_bench_Runner_conduct(JniEnv *env, void *, void *folder, void *library_folder,
                                                             void *records_path) {
  void *strings[] = {folder, library_folder, records_path};
  const char *texts[3] = {0};
  for (int i = 0; i < 3 && (i == 0 || texts[i - 1]); i++) texts[i] = borrow(env, strings[i]);
  FILE *records = texts[2] ? fopen(texts[2], "we") : NULL;
  const bool is_done = records && run_schedule(texts[0], texts[1], records);
  if (records) fclose(records);
  for (int i = 0; i < 3; i++) give_back(env, strings[i], texts[i]);
  return is_done;
}

// A long path may have been cut in the middle of a character.
static char *as_ascii(char *message) {
  for (char *byte = message; *byte; byte++)
    if (*byte & 0x80) *byte = '?';
  return message;
}

static void throw_bad_argument(JniEnv *env, char *message) {
  void *kind = ((void *(*)(JniEnv *, const char *))(*env)[FIND_CLASS])(env, "java/lang/IllegalArgumentException");
  if (kind) ((int32_t (*)(JniEnv *, void *, const char *))(*env)[THROW_NEW])(env, kind, as_ascii(message));
}

// `lines` has each key and then its value on a line. Throws if the result is zero.
static int64_t create(JniEnv *env, void *lines, bool as_accelerator) {
  enum { MOST_OPTIONS = 16 };
  const char *text = borrow(env, lines), *keys[MOST_OPTIONS], *values[MOST_OPTIONS];
  if (!text) return 0;
  char *copy = strdup(text), error[EDGEKIT_ERROR_BYTES] = "edgekit delegate: out of memory";
  give_back(env, lines, text);
  size_t count = 0;
  for (char *rest = copy; rest && *rest && count < MOST_OPTIONS; count++) {
    keys[count] = strsep(&rest, "\n");
    values[count] = strsep(&rest, "\n") ?: "";
  }
  void *created = NULL;
  if (copy && as_accelerator) created = create_accelerator(keys, values, count, error);
  else if (copy) created = create_delegate(keys, values, count, error);
  free(copy);
  if (!created) throw_bad_argument(env, error);
  return (intptr_t)created;
}

static void *string_or_null(JniEnv *env, const char *text) {
  if (!text) return NULL;
  char copy[EDGEKIT_ERROR_BYTES];
  snprintf(copy, sizeof copy, "%s", text);
  return ((void *(*)(JniEnv *, const char *))(*env)[NEW_STRING_UTF])(env, as_ascii(copy));
}

EDGEKIT_EXPORT int64_t Java_org_edgekit_EdgekitDelegate_create(JniEnv *env, void *, void *lines) {
  return create(env, lines, false);
}

EDGEKIT_EXPORT void *Java_org_edgekit_EdgekitDelegate_gpuFallback(JniEnv *env, void *, int64_t handle) {
  return string_or_null(env, edgekit_gpu_fallback((const LiteDelegate *)(intptr_t)handle));
}

EDGEKIT_EXPORT void Java_org_edgekit_EdgekitDelegate_destroy(JniEnv *, void *, int64_t handle) {
  tflite_plugin_destroy_delegate((LiteDelegate *)(intptr_t)handle);
}

EDGEKIT_EXPORT int64_t Java_org_edgekit_EdgekitAccelerator_create(JniEnv *env, void *, void *lines) {
  return create(env, lines, true);
}

EDGEKIT_EXPORT void Java_org_edgekit_EdgekitAccelerator_setDefault(JniEnv *, void *, int64_t handle) {
  edgekit_accelerator_make_default((EdgekitAccelerator *)(intptr_t)handle);
}

EDGEKIT_EXPORT void *Java_org_edgekit_EdgekitAccelerator_problem(JniEnv *env, void *, int64_t handle) {
  return string_or_null(env, edgekit_accelerator_problem((const EdgekitAccelerator *)(intptr_t)handle));
}

EDGEKIT_EXPORT void Java_org_edgekit_EdgekitAccelerator_destroy(JniEnv *, void *, int64_t handle) {
  edgekit_accelerator_destroy((EdgekitAccelerator *)(intptr_t)handle);
}
