// The whole of captioning an image, in any runtime: the encoder, and then a beam search over the decoder's steps.
#pragma once

#include "engine.h"

typedef enum { ENCODE, STEP, STAGE_COUNT } Stage;

// Tensors go by their names in docs/captions.md. What `read` gives lasts until that stage is next used.
typedef struct {
  void *model;
  size_t (*input_size)(void *model, Stage stage, const char *name);
  void (*write)(void *model, Stage stage, const char *name, const void *data);
  void (*invoke)(void *model, Stage stage);
  Bytes (*read)(void *model, Stage stage, const char *name);
} Captioner;

// Takes exactly `steps` steps, so that engines whose captions differ do the same work. Returns the milliseconds.
double caption_image(const Captioner *captioner, Bytes image, int steps, bool is_profiled);

// Both are about the latest image; with none, the stages are null. The caller frees the probabilities.
Bytes copy_first_probabilities(void);
void print_stages(void);
