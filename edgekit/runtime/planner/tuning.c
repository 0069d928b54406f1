#include "tuning.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BYTES = 1 << 20, MOST_LAYERS = 4096 };

static const char SPACES[] = " \t\r", BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

static const char *read_text(const char *path, Tuning *tuning) {
  tuning->text = calloc(MOST_BYTES + 2, 1);
  tuning->layers = malloc(MOST_LAYERS * sizeof(Tuned));
  if (!tuning->text || !tuning->layers) return "out of memory";
  FILE *file = fopen(path, "re");
  if (!file) return strerror(errno);
  const size_t size = fread(tuning->text, 1, MOST_BYTES + 1, file);
  fclose(file);
  if (size > MOST_BYTES) return "it is larger than 1 MB";
  return strlen(tuning->text) < size ? "it is not text in UTF-8" : NULL;
}

static const char *next_word(char **line) {
  for (const char *word; (word = strsep(line, SPACES));)
    if (*word) return word;
  return NULL;
}

const char *find_choice(const Tuning *tuning, const char *key) {
  for (const Tuned *layer = tuning->layers; layer < tuning->layers + tuning->count; layer++)
    if (!strcmp(layer->key, key)) return layer->choice;
  return NULL;
}

// Zero if the text is no such number.
static int block_count(const char *text) {
  char *end;
  const long count = strtol(text, &end, 10);
  return !*end && count > 0 && count <= UINT16_MAX ? (int)count : 0;
}

static bool is_choice(const char *word) {
  const char *slash = word + strcspn(word, "/");
  return *slash ? block_count(slash + 1) : !strcmp(word, LEAVE_TO_XNNPACK);
}

static const char *read_line(char *line, Tuning *tuning, bool *has_header) {
  line[strcspn(line, "#")] = '\0';
  const char *key = next_word(&line), *choice = next_word(&line);
  if (!key) return NULL;
  if (!strcmp(key, "edgekit-tuning") && choice) {
    *has_header = true;
    return strcmp(choice, "1") ? "this format is newer than the delegate; upgrade it" : NULL;
  }
  if (!*has_header) return "expected 'edgekit-tuning 1', as in a file from 'edgekit tune'";
  if (!choice || next_word(&line) || !is_choice(choice)) return "expected a layer's key, and TILE/BLOCKS or xnnpack";
  const char *earlier = find_choice(tuning, key);
  if (earlier) return strcmp(earlier, choice) ? "an earlier line has another choice for this layer" : NULL;
  if (tuning->count == MOST_LAYERS) return "there are more than 4096 layers";
  tuning->layers[tuning->count++] = (Tuned){key, choice};
  return NULL;
}

bool read_tuning(const char *path, Tuning *tuning, char *problem, size_t problem_size) {
  *tuning = (Tuning){0};
  const char *fault = read_text(path, tuning);
  bool has_header = false;
  char *rest = fault ? NULL : tuning->text + (memcmp(tuning->text, BYTE_ORDER_MARK, 3) ? 0 : 3);
  for (int number = 1; rest; number++) {
    if (!(fault = read_line(strsep(&rest, "\n"), tuning, &has_header))) continue;
    snprintf(problem, problem_size, "line %d: %s", number, fault);
    return false;
  }
  if (!has_header) snprintf(problem, problem_size, "%s", fault ?: "it is empty, or not a file");
  return has_header;
}

void free_tuning(Tuning *tuning) {
  free(tuning->text);
  free(tuning->layers);
  *tuning = (Tuning){0};
}

Label layer_key(const char *variant, const Graph *graph, const Node *node) {
  const Slide slide = node->slide;
  const Extent output = layer_of(graph, node, false).output;
  Label key;
  snprintf(key.text, sizeof key.text, "%s,%d,%dx%dx%d,%dx%dx%d,%zu", variant, host_node(graph, node), slide.height,
           slide.width, node->weights.channels, output.height, output.width, output.channels, node->weights.count);
  return key;
}

Label tiling_name(const Tiling *tiling) {
  Label name;
  snprintf(name.text, sizeof name.text, "%s/%d", tiling->tile->name, tiling->blocks);
  return name;
}

static bool names_tile(const char *choice, const Tile *tile) {
  const size_t length = strcspn(choice, "/");
  return choice[length] && length == strlen(tile->name) && !memcmp(choice, tile->name, length);
}

bool adopt_choice(const Problem *problem, const char *choice, Tiling *tiling) {
  if (!names_tile(choice, tiling->tile)) return false;
  cut_blocks(problem, tiling, block_count(choice + strlen(tiling->tile->name) + 1));
  return true;
}

const char *tuned_choice(const Tuning *tuning, const Variant *variant, const Graph *graph, const Node *node) {
  const char *choice = tuning->count && node->kind == OP_convolution
                           ? find_choice(tuning, layer_key(variant->name, graph, node).text)
                           : NULL;
  if (!choice || !strcmp(choice, LEAVE_TO_XNNPACK)) return choice;
  for (const Tile *tile = variant->tiles; tile < variant->tiles + variant->tile_count; tile++)
    if (names_tile(choice, tile)) return choice;
  return NULL;
}
