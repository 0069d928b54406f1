// A qemu-user plugin that counts the loops which the runner goes round while it serves one request.
//
// It keeps the path of translation blocks run so far. A block that is already on the path closes a loop, which is
// counted and cut off. So every executed block is in exactly one loop, and an outer loop has one pass of its inner
// ones.
//
// The report has this process's memory map, a blank line, and then for each loop its count and its blocks.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Version 1 of the interface, from include/qemu/qemu-plugin.h in qemu 7.2.
typedef uint64_t PluginId;
typedef struct Translation Translation;
typedef struct Instruction Instruction;
enum { NO_REGISTERS };
void qemu_plugin_register_vcpu_tb_trans_cb(PluginId, void (*)(PluginId, Translation *));
void qemu_plugin_register_vcpu_tb_exec_cb(Translation *, void (*)(unsigned thread, void *), int flags, void *);
void qemu_plugin_register_vcpu_syscall_cb(PluginId,
                                          void (*)(PluginId, unsigned thread, int64_t number, uint64_t, uint64_t,
                                                   uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t));
size_t qemu_plugin_tb_n_insns(const Translation *);
Instruction *qemu_plugin_tb_get_insn(const Translation *, size_t);
size_t qemu_plugin_insn_size(const Instruction *);
void *qemu_plugin_insn_haddr(const Instruction *);
int qemu_plugin_version = 1;

enum { BUCKETS = 1 << 16, LONGEST_PATH = 1 << 20 };

typedef struct {
  uintptr_t address, last_instruction;
  size_t bytes, instructions;
  size_t place;  // on the path, if it is there
} Block;

typedef struct Loop {
  struct Loop *next;
  uint64_t count;
  size_t length;
  Block *blocks[];
} Loop;

static Block *path[LONGEST_PATH];
static size_t depth;
static Loop *loops[BUCKETS];
static char *report_path;
static long read_call, counted_request, request;

static void *allocate(size_t bytes) {
  void *memory = calloc(1, bytes);
  if (!memory) abort();
  return memory;
}

static void cut_loop(size_t start) {
  const size_t length = depth - start, bytes = length * sizeof *path;
  uint64_t hash = 0;
  for (size_t i = start; i < depth; i++) hash = (hash + path[i]->address) * 0x9e3779b97f4a7c15;
  Loop **loop = &loops[(hash >> 32) % BUCKETS];
  while (*loop && ((*loop)->length != length || memcmp((*loop)->blocks, path + start, bytes))) loop = &(*loop)->next;
  if (!*loop) {
    *loop = allocate(sizeof **loop + bytes);
    (*loop)->length = length;
    memcpy((*loop)->blocks, path + start, bytes);
  }
  (*loop)->count++;
  depth = start;
}

static void on_block(unsigned thread, void *data) {
  if (thread || request != counted_request) return;
  Block *block = data, *previous = depth ? path[depth - 1] : block;
  // An x86 instruction that crosses a page starts a block, but qemu 7.2 also lists its first bytes in the one before.
  if (previous->last_instruction == block->address && previous->instructions > 1) {
    previous->bytes = block->address - previous->address;
    previous->instructions--;
    previous->last_instruction = 0;
  }
  if (block->place < depth && path[block->place] == block) cut_loop(block->place);
  if (depth == LONGEST_PATH) abort();
  block->place = depth;
  path[depth++] = block;
}

static void on_translation(PluginId, Translation *translation) {
  Block *block = allocate(sizeof *block);
  block->address = (uintptr_t)qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(translation, 0));
  block->instructions = qemu_plugin_tb_n_insns(translation);
  for (size_t i = 0; i < block->instructions; i++) {
    block->last_instruction = block->address + block->bytes;
    block->bytes += qemu_plugin_insn_size(qemu_plugin_tb_get_insn(translation, i));
  }
  qemu_plugin_register_vcpu_tb_exec_cb(translation, on_block, NO_REGISTERS, block);
}

static void write_report(void) {
  FILE *report = fopen(report_path, "w"), *map = fopen("/proc/self/maps", "r");
  if (!report || !map) abort();
  for (int character; (character = fgetc(map)) != EOF;) fputc(character, report);
  for (size_t bucket = 0; bucket < BUCKETS; bucket++)
    for (const Loop *loop = loops[bucket]; loop; loop = loop->next) {
      fprintf(report, "\n%" PRIu64, loop->count);
      for (Block *const *block = loop->blocks; block < loop->blocks + loop->length; block++)
        fprintf(report, " %" PRIuPTR ",%zu,%zu", (*block)->address, (*block)->bytes, (*block)->instructions);
    }
  if (fclose(map) || fclose(report)) abort();
}

// A request lasts from one read of the standard input to the next.
static void on_system_call(PluginId, unsigned thread, int64_t number, uint64_t file, uint64_t, uint64_t, uint64_t,
                           uint64_t, uint64_t, uint64_t, uint64_t) {
  if (thread || number != read_call || file != 0 || request++ != counted_request) return;
  cut_loop(0);
  write_report();
}

int qemu_plugin_install(PluginId id, const void *, int count, char **arguments) {
  if (count != 3 || sscanf(arguments[0], "read=%ld", &read_call) != 1 ||
      sscanf(arguments[1], "request=%ld", &counted_request) != 1 ||
      sscanf(arguments[2], "report=%m[^\n]", &report_path) != 1)
    return 1;
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
  qemu_plugin_register_vcpu_syscall_cb(id, on_system_call);
  return 0;
}
