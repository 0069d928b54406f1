// The file that `edgekit tune` writes. After the line "edgekit-tuning 1", each has a layer's key and its choice,
// and "#" starts a comment. A key describes the layer and the variant, so lines for other models do no harm.
#pragma once

#include "cpu/tiling.h"

enum { LABEL_BYTES = 96 };

#define LEAVE_TO_XNNPACK "xnnpack"

typedef struct {
  char text[LABEL_BYTES];
} Label;

typedef struct {
  const char *key, *choice;
} Tuned;

typedef struct {
  char *text;
  Tuned *layers;
  int count;
} Tuning;

// On failure, `problem` says why. Free the tuning either way.
bool read_tuning(const char *path, Tuning *tuning, char *problem, size_t problem_size);
void free_tuning(Tuning *tuning);

// Null if the key is not listed.
const char *find_choice(const Tuning *tuning, const char *key);

Label layer_key(const char *variant, const Graph *graph, const Node *node);
Label tiling_name(const Tiling *tiling);

// False if the choice names another tile. Otherwise the tiling gets its blocks.
bool adopt_choice(const Problem *problem, const char *choice, Tiling *tiling);

// Null if the layer is not listed, or with a tile that this release lacks.
const char *tuned_choice(const Tuning *tuning, const Variant *variant, const Graph *graph, const Node *node);
