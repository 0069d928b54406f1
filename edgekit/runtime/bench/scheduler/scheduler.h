// Measures several engines in turns, on the device itself, so that no link to a computer sits between the turns.
//
// It reads plan.tsv (see plan.h), starts each engine in a process of its own, and writes one record per line as
// KIND, ENGINE and VALUE, separated by tabs:
//
//   describe, check, costs          an engine's replies (see runner/serve.h), before any timing
//   time, profile                   an engine's turn, whose first run only brings it back into the caches
//   stages                          follows a captioner's `time`, and is about its last run
//   cores                           those on which the engines could run in this round, as a JSON list
//   round                           ends a round, and says whether it counts
//   log, failed                     an engine's last words as text, then why it ended; the others go on
//   alive                           every few seconds, so that silence means a lost connection
//   error, done                     the end
#pragma once

#include <stdbool.h>
#include <stdio.h>

// Pins the calling thread. False if the plan cannot be read, or the records cannot be written.
bool run_schedule(const char *folder, const char *library_folder, FILE *records);
