// Says why a node that edgekit could run is left to the host.
#pragma once

#include "ops/op.h"

extern const char NOT_SPARSE[];

// `shortfall` is how much cheaper the kernel would have to be.
const char *reason_to_leave(const Kernel *kernel, double shortfall);

// The same where the sizes are not known, and only this share of the weights would have been few enough.
const char *reason_by_weights(const Node *node, double share);
