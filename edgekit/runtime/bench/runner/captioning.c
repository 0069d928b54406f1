#include "captioning.h"

#include <string.h>

#include "clock.h"
#include "beam.h"
#include "events.h"
#include "output.h"

static Beam beam;
static Bytes states, first_probabilities;
static double encoder_ms, steps_ms, search_ms;

static void reserve(Bytes *bytes, size_t size) {
  if (bytes->size != size) *bytes = (Bytes){resize(bytes->data, size), size};
}

static void feed(const Captioner *captioner, Stage stage, const char *name, Bytes bytes) {
  const size_t size = captioner->input_size(captioner->model, stage, name);
  if (bytes.size != size) fail("the model's input '%s' has %zu bytes, not %zu", name, size, bytes.size);
  captioner->write(captioner->model, stage, name, bytes.data);
}

static void pass_on_states(const Captioner *captioner, Bytes rows, int row_count) {
  const size_t size = rows.size / row_count;
  reserve(&states, beam.width * size);
  for (int slot = 0; slot < beam.width; slot++)
    memcpy((char *)states.data + slot * size, (char *)rows.data + beam.parents[slot] * size, size);
  feed(captioner, STEP, "state", states);
}

static void encode(const Captioner *captioner, Bytes image) {
  const size_t width = captioner->input_size(captioner->model, STEP, "words") / sizeof(int32_t);
  if (width < 1 || width > MAX_BEAM) fail("the beam is %zu wide, and the limit is %d", width, MAX_BEAM);
  start_beam(&beam, (int)width);
  feed(captioner, ENCODE, "image", image);
  captioner->invoke(captioner->model, ENCODE);
  feed(captioner, STEP, "features", captioner->read(captioner->model, ENCODE, "features"));
  feed(captioner, STEP, "keys", captioner->read(captioner->model, ENCODE, "keys"));
  pass_on_states(captioner, captioner->read(captioner->model, ENCODE, "state"), 1);
}

double caption_image(const Captioner *captioner, Bytes image, int steps, bool is_profiled) {
  if (steps > MAX_STEPS) fail("a caption takes at most %d steps", MAX_STEPS);
  const double start = now_milliseconds();
  encode(captioner, image);
  encoder_ms = now_milliseconds() - start;
  steps_ms = 0;
  for (int step = 0, first_event = events_place(); step < steps; step++) {
    wind_events_back(first_event);
    const double step_start = now_milliseconds();
    captioner->write(captioner->model, STEP, "words", beam.words);
    captioner->invoke(captioner->model, STEP);
    const Bytes probabilities = captioner->read(captioner->model, STEP, "probabilities");
    steps_ms += now_milliseconds() - step_start;
    if (!step) {
      reserve(&first_probabilities, probabilities.size);
      memcpy(first_probabilities.data, probabilities.data, probabilities.size);
    }
    extend_beam(&beam, probabilities.data, (int)(probabilities.size / sizeof(float)) / beam.width);
    pass_on_states(captioner, captioner->read(captioner->model, STEP, "next_state"), beam.width);
  }
  const double total_ms = now_milliseconds() - start;
  search_ms = total_ms - encoder_ms - steps_ms;
  if (is_profiled) add_event("search", -1, "", search_ms);
  return total_ms;
}

Bytes copy_first_probabilities(void) { return copy_bytes(first_probabilities); }

void print_stages(void) {
  if (!beam.width) {
    fprintf(replies, "null");
    return;
  }
  const Caption *caption = best_caption(&beam);
  fprintf(replies, "{\"encoder_ms\": %.6f, \"steps_ms\": %.6f, \"search_ms\": %.6f, \"words\": [", encoder_ms, steps_ms,
          search_ms);
  for (int i = 0; i < caption->length; i++) fprintf(replies, "%s%d", i ? ", " : "", caption->words[i]);
  fprintf(replies, "], \"has_ended\": %s, \"probability\": %.9e}", caption == &beam.finished ? "true" : "false",
          caption->probability);
}
