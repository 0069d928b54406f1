// A program's entry point. Android's linker has run all constructors by now, so libc only needs the arguments.
#include "bionic.h"

int main(int argc, char **argv);

__attribute__((used)) static void start_libc(void *stack) {
  // Tables of constructors and destructors, and in newer versions their lengths. This program has none.
  static const void *const NO_STRUCTORS[6];
  __libc_init(stack, NULL, main, NO_STRUCTORS);
}

// The kernel leaves argc, argv and the environment at the top of the stack. A zero frame pointer ends backtraces.
__attribute__((naked)) void _start(void) {
#if defined(__aarch64__)
  __asm__("mov x0, sp\n mov x29, xzr\n mov x30, xzr\n b start_libc");
#else
  __asm__("mov %rsp, %rdi\n xor %ebp, %ebp\n and $-16, %rsp\n call start_libc");
#endif
}
