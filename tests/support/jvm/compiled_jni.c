// In place of LiteRT's JNI library, which exists only for Android: one model with one float input, in the real LiteRT.
#include <jni.h>
#include <stdlib.h>
#include <string.h>

#include "bench/runner/compiled_api.h"
#include "bench/runner/libraries.h"
#include "bench/runner/output.h"

enum { MOST_OUTPUTS = 8 };

static void *environment, *signature, *compiled;

static const char *text(JNIEnv *env, jstring string) { return (*env)->GetStringUTFChars(env, string, NULL); }

JNIEXPORT void Java_com_google_ai_edge_litert_CompiledModel_open(JNIEnv *env, jclass, jstring library, jstring path,
                                                                 jlong accelerator) {
  load_compiled_api(text(env, library));
  const struct {
    int tag;
    EnvironmentValue value;
  } option = {30, {9, (void *)accelerator}};
  void *model, *options;
  MUST(CreateEnvironment, accelerator != 0, &option, &environment);
  MUST(CreateModelFromFile, environment, text(env, path), &model);
  MUST(GetModelSignature, model, 0, &signature);
  MUST(CreateOptions, &options);
  MUST(SetOptionsHardwareAccelerators, options, HARDWARE_CPU);
  MUST(CreateCompiledModel, environment, model, options, &compiled);
}

static void *new_buffer(bool is_input, size_t index) {
  void *tensor, *needs, *buffer;
  TensorType type;
  if (is_input) {
    MUST(GetSignatureInputTensorByIndex, signature, index, &tensor);
    MUST(GetCompiledModelInputBufferRequirements, compiled, 0, index, &needs);
  } else {
    MUST(GetSignatureOutputTensorByIndex, signature, index, &tensor);
    MUST(GetCompiledModelOutputBufferRequirements, compiled, 0, index, &needs);
  }
  MUST(GetRankedTensorType, tensor, &type);
  MUST(CreateManagedTensorBufferFromRequirements, environment, &type, needs, &buffer);
  return buffer;
}

static size_t index_of(const char *wanted, const char *function, size_t count) {
  int (*name_at)(void *, size_t, const char **) = find_function(litert.library, "LiteRT", function);
  const char *name;
  for (size_t i = 0; i < count; i++)
    if (!name_at(signature, i, &name) && !strcmp(name, wanted)) return i;
  fail("the signature has no %s", wanted);
}

JNIEXPORT jfloatArray Java_com_google_ai_edge_litert_CompiledModel_invoke(JNIEnv *env, jclass, jstring input_name,
                                                                          jfloatArray values, jstring output_name) {
  size_t count, bytes;
  void *input = new_buffer(true, index_of(text(env, input_name), "LiteRtGetSignatureInputName", 1));
  void *outputs[MOST_OUTPUTS], *memory;
  MUST(GetNumSignatureOutputs, signature, &count);
  for (size_t i = 0; i < count; i++) outputs[i] = new_buffer(false, i);
  MUST(LockTensorBuffer, input, &memory, LOCK_TO_WRITE);
  (*env)->GetFloatArrayRegion(env, values, 0, (*env)->GetArrayLength(env, values), memory);
  MUST(UnlockTensorBuffer, input);
  MUST(RunCompiledModel, compiled, 0, 1, &input, count, outputs);
  void *output = outputs[index_of(text(env, output_name), "LiteRtGetSignatureOutputName", count)];
  MUST(GetTensorBufferPackedSize, output, &bytes);
  MUST(LockTensorBuffer, output, &memory, LOCK_TO_READ);
  jfloatArray result = (*env)->NewFloatArray(env, bytes / sizeof(float));
  (*env)->SetFloatArrayRegion(env, result, 0, bytes / sizeof(float), memory);
  return result;
}
