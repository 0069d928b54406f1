// Answers each line on stdin with one line of JSON:
//
//   describe              where each node runs
//   select LIMIT NAME...  from now on, runs these signatures in turn until one's confidence reaches the limit
//   input PATH            reads the inputs
//   output PATH           runs once and writes the outputs, as float32 values
//   check TOLERANCE PATH  runs once, and fails unless the outputs are those in the file. A value there that is
//                         not finite stands for any.
//   costs                 load time, first run's time and peak memory so far
//   time N                the milliseconds of each of N runs
//   profile N             makes N runs, and gives the events of each of the last five
//   stages                the time of each part of the latest run, and a caption with its probability. A Puppet-CNN
//                         then forgets that level's model and runs again, for the times of a first image.
//   level                 of a Puppet-CNN's latest run
#pragma once

#include "engine.h"

void serve(const Engine *engine, const EngineSetup *setup);

int parse_count(const char *text);
