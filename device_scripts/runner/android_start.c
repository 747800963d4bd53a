// The process entry point, which the NDK's start files would otherwise supply.
#include "libc.h"

int main(int argc, char **argv);

// Bionic takes a table of constructor and destructor arrays. The runner has none; the spare words cover the
// counts that newer releases append.
static void *no_constructors[8];

__attribute__((used)) static void start_in_c(void *initial_stack) {
    __libc_init(initial_stack, NULL, main, no_constructors);
}

#if defined(__aarch64__)
__asm__(".globl _start\n_start: mov x29, #0\n mov x30, #0\n mov x0, sp\n b start_in_c");
#elif defined(__arm__)
__asm__(".arm\n.globl _start\n.type _start, %function\n_start: mov fp, #0\n mov lr, #0\n mov r0, sp\n b start_in_c");
#elif defined(__x86_64__)
__asm__(".globl _start\n_start: xor %ebp, %ebp\n mov %rsp, %rdi\n and $-16, %rsp\n call start_in_c");
#else
#error "no entry point for this processor"
#endif
