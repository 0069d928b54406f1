// The native methods of the app's Runner and of the SDK's EdgekitDelegate.
#include <stdint.h>
#include <stdio.h>

#include "../conductor/conductor.h"
#include "../edgekit.h"

// JNIEnv points to a table of functions, whose positions the JNI specification fixes.
typedef void *const *JniEnv;
enum { GET_STRING_UTF_CHARS = 169, RELEASE_STRING_UTF_CHARS = 170 };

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
  const bool is_done = records && conduct(texts[0], texts[1], records);
  if (records) fclose(records);
  for (int i = 0; i < 3; i++) give_back(env, strings[i], texts[i]);
  return is_done;
}

EDGEKIT_EXPORT int64_t Java_org_edgekit_EdgekitDelegate_create(JniEnv *, void *, int32_t threads) {
  char value[16];
  snprintf(value, sizeof value, "%d", threads);
  return (intptr_t)tflite_plugin_create_delegate(&(const char *){"threads"}, &(const char *){value}, threads != 0,
                                                 NULL);
}

EDGEKIT_EXPORT void Java_org_edgekit_EdgekitDelegate_destroy(JniEnv *, void *, int64_t handle) {
  tflite_plugin_destroy_delegate((LiteDelegate *)(intptr_t)handle);
}
