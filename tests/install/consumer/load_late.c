/* The library's thread-local storage is of the static kind, which dlopen() has little room for. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
  void* plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
  if (plugin == NULL) {
    fprintf(stderr, "cannot load the plug-in: %s\n", dlerror());
    return 1;
  }
  int (*countWithThreads)(void) = (int (*)(void))dlsym(plugin, "countWithThreads");
  const int status = countWithThreads();
  return dlclose(plugin) == 0 ? status : 1;
}
