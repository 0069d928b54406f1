// Preloaded, it counts the allocations that one library makes, in the file that COUNT_FILE names.
#define _GNU_SOURCE
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);

// dladdr would also search LiteRT's symbols, for each of its allocations.
static int is_in_delegate(struct dl_phdr_info *library, size_t size, void *address) {
  if (!strstr(library->dlpi_name, "edgekit_delegate")) return 0;
  for (const ElfW(Phdr) *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; part++)
    if ((size_t)address - library->dlpi_addr - part->p_vaddr < part->p_memsz) return 1;
  return 0;
}

static void count(void *caller) {
  if (!dl_iterate_phdr(is_in_delegate, caller)) return;
  const int file = open(getenv("COUNT_FILE"), O_WRONLY | O_APPEND | O_CREAT, 0600);
  (void)!write(file, ".", 1);
  close(file);
}

#define COUNTED(result) (count(__builtin_return_address(0)), result)

void *malloc(size_t size) { return COUNTED(__libc_malloc(size)); }
void *calloc(size_t number, size_t size) { return COUNTED(__libc_calloc(number, size)); }
void *realloc(void *memory, size_t size) { return COUNTED(__libc_realloc(memory, size)); }
int posix_memalign(void **memory, size_t alignment, size_t size) {
  return COUNTED(!(*memory = __libc_memalign(alignment, size)));
}
