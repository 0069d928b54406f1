// Preloaded into adbd. Without this property it would also listen on vsock, which no network namespace confines.
#include <stdlib.h>
#include <string.h>

typedef struct {
  const char *text;
  size_t size, capacity[2];
} String;

int set_property(const String *, const String *) __asm__(
    "_ZN7android4base11SetPropertyERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEES8_");

__attribute__((constructor)) static void listen_on_tcp_only(void) {
  const char *key = "service.adb.listen_addrs", *value = getenv("LISTEN");
  set_property(&(String){key, strlen(key)}, &(String){value, strlen(value)});
  unsetenv("LD_PRELOAD");
  unsetenv("LD_LIBRARY_PATH");
}
