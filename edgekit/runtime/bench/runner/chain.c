#include "chain.h"

#include <stdlib.h>
#include <string.h>

#include "clock.h"
#include "output.h"

// Asking for an output that is not there would print an error.
static const LiteTensor *find_output(const Libraries *libraries, const Link *link, const char *name) {
  for (size_t i = 0; i < libraries->SignatureRunnerGetOutputCount(link->signature); i++)
    if (!strcmp(libraries->SignatureRunnerGetOutputName(link->signature, (int32_t)i), name))
      return libraries->SignatureRunnerGetOutputTensor(link->signature, name);
  return NULL;
}

static void connect_input(const Chain *chain, Link *link, const char *name) {
  const LiteTensor *tensor = chain->libraries->SignatureRunnerGetInputTensor(link->signature, name), *source = NULL;
  for (const Link *earlier = chain->links; earlier < link; earlier++)
    source = find_output(chain->libraries, earlier, name) ?: source;
  if (source ? source->bytes != tensor->bytes : strcmp(name, "image")) fail("nothing fits the input '%s'", name);
  if (link->input_count == MAX_LINK_INPUTS) fail("a signature has more than %d inputs", MAX_LINK_INPUTS);
  link->inputs[link->input_count].tensor = tensor;
  link->inputs[link->input_count++].source = source;
}

void open_chain(Chain *chain, const Session *session, char *words) {
  const Libraries *libraries = session->libraries;
  *chain = (Chain){libraries, strtod(strsep(&words, " "), NULL)};
  if (!words) fail("expected a threshold, and then signatures");
  while (words) {
    if (chain->length == MAX_LINKS) fail("at most %d signatures can run in turn", MAX_LINKS);
    const char *name = strsep(&words, " ");
    Link *link = &chain->links[chain->length++];
    link->signature = open_signature(session, name);
    if (!(link->scores = find_output(libraries, link, "scores"))) fail("the signature '%s' gives no scores", name);
    link->confidence = find_output(libraries, link, "confidence");
    for (size_t i = 0; i < libraries->SignatureRunnerGetInputCount(link->signature); i++)
      connect_input(chain, link, libraries->SignatureRunnerGetInputName(link->signature, (int32_t)i));
  }
}

void close_chain(Chain *chain) {
  while (chain->length) chain->libraries->SignatureRunnerDelete(chain->links[--chain->length].signature);
}

double run_chain(Chain *chain, Bytes image) {
  const double start = now_milliseconds();
  for (const Link *link = chain->links; link < chain->links + chain->length; link++) {
    for (int i = 0; i < link->input_count; i++) {
      const LiteTensor *tensor = link->inputs[i].tensor, *source = link->inputs[i].source;
      if (!source && image.size != tensor->bytes) fail("the input's size is not the model's");
      memcpy(tensor->data, source ? source->data : image.data, tensor->bytes);
    }
    if (chain->libraries->SignatureRunnerInvoke(link->signature) != LITERT_OK) fail("the model failed to run");
    chain->last_run = link;
    if (link->confidence && *(const float *)link->confidence->data >= chain->threshold) break;
  }
  return now_milliseconds() - start;
}

Bytes copy_chain_scores(const Chain *chain) {
  const LiteTensor *scores = chain->last_run->scores;
  return copy_bytes((Bytes){scores->data, scores->bytes});
}
