/* edgekit's LiteRT delegate. Link with libedgekit_delegate.so. */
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

#ifdef __cplusplus
}
#endif

#endif
