/* Loaded after LeakSanitizer. In GCC 12 every malloc reads the sanitizer's table of threads without a
 * lock, and crashes if another thread moves the table to grow it. So it is grown here, while no other
 * thread runs, to a size that leaves room for as many threads again. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>

enum { THREADS = 16385 };

static void *end(void *unused) { return unused; }

__attribute__((constructor)) static void grow(void) {
    /* Child processes are not looked at. */
    unsetenv("LD_PRELOAD");
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, end, NULL) != 0) {
            abort();
        }
        /* The sanitizer does not see this way of joining, so it keeps the thread's entry. */
        pthread_timedjoin_np(thread, NULL, NULL);
    }
}
