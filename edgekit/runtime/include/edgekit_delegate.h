/* edgekit's LiteRT delegate, and the same as an accelerator for LiteRT 2's CompiledModel.
 * Link with libedgekit_delegate.so. */
#ifndef EDGEKIT_DELEGATE_H
#define EDGEKIT_DELEGATE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct TfLiteDelegate;

/* Takes `count` options, such as "threads" and "2". On a bad one, it calls `report_error`, if that is not null, and
 * returns null. Add the delegate to an interpreter first, and XNNPACK after it. */
struct TfLiteDelegate *tflite_plugin_create_delegate(const char *const *keys, const char *const *values, size_t count,
                                                     void (*report_error)(const char *));

/* With "backend" set to "gpu", once the interpreter is made: why the model runs on the CPU instead, or null if it does
 * not. The text belongs to the delegate. */
const char *edgekit_gpu_fallback(const struct TfLiteDelegate *delegate);

/* Call this after the interpreter is deleted. */
void tflite_plugin_destroy_delegate(struct TfLiteDelegate *delegate);

typedef struct EdgekitAccelerator EdgekitAccelerator;

/* Takes the same options as the delegate. From LiteRT 2.3 on, give the result to LiteRtCreateEnvironment as a
 * kLiteRtAnyTypeVoidPtr under kLiteRtEnvOptionTagSystemGpuAcceleratorHandle. That environment then runs its CPU models
 * on edgekit, and has no GPU accelerator of Google's. */
EdgekitAccelerator *edgekit_accelerator_create(const char *const *keys, const char *const *values, size_t count,
                                               void (*report_error)(const char *));

/* For an app in which LiteRT loads this library as libLiteRtGpuAccelerator.so: environments that were given no
 * accelerator take this one's options, until it is destroyed. */
void edgekit_accelerator_make_default(EdgekitAccelerator *accelerator);

/* Call this once a model is compiled, since LiteRT passes over an accelerator that it cannot use in silence. It says
 * why edgekit does not run the model, or is null if it does. The text belongs to the accelerator. */
const char *edgekit_accelerator_problem(const EdgekitAccelerator *accelerator);

/* Models that are compiled already go on working. Its environment can compile no more. */
void edgekit_accelerator_destroy(EdgekitAccelerator *accelerator);

#ifdef __cplusplus
}
#endif

#endif
