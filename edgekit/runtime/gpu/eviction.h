// Keeps the folder of compiled programs within a size, by removing those that were used longest ago. A file's time of
// modification is that of its last use. Processes need no lock: one that has a program open reads on after its removal,
// and one that misses it compiles it again.
#pragma once

enum { CACHE_BYTES = 64 << 20 };

// A program's file is PREFIX, 16 hexadecimal digits and SUFFIX. While it is being written, DRAFT follows that, as
// mkstemp fills it in. No other file in the folder counts or is touched.
#define PROGRAM_PREFIX "edgekit-"
#define PROGRAM_SUFFIX ".program"
#define PROGRAM_DRAFT ".draft-XXXXXX"

// `used` is the path of the program that was just read or written, which stays.
void evict_programs(const char *folder, const char *used);
