// Signatures that run in turn until one is confident: a mixture's stages, or a single operating point.
//
// An input is the image, or an earlier signature's output of the same name. Each signature gives `scores`, and may give
// `confidence`.
#pragma once

#include "session.h"

enum { MAX_LINKS = 16, MAX_LINK_INPUTS = 64 };

typedef struct {
  LiteSignature *signature;
  const LiteTensor *scores, *confidence;
  int input_count;
  struct {
    const LiteTensor *tensor, *source;  // the image has no source
  } inputs[MAX_LINK_INPUTS];
} Link;

typedef struct {
  const Libraries *libraries;
  double threshold;
  int length;
  Link links[MAX_LINKS];
  const Link *last_run;
} Chain;

// `words` are the threshold and then the signatures' names, separated by spaces.
void open_chain(Chain *chain, const Session *session, char *words);
void close_chain(Chain *chain);

// Returns the milliseconds that it took, with the copying between signatures.
double run_chain(Chain *chain, Bytes image);

// Those of the signature at which the latest run stopped. The caller frees them.
Bytes copy_chain_scores(const Chain *chain);
