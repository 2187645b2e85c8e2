/* Takes a free lock of the kind that the argument names, again and again for half a second on a core. */
#include <omp.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <time.h>

#define REPEAT(name, take, give) \
    while (!strcmp(arguments[1], name) && clock() < CLOCKS_PER_SEC / 2) \
        for (int i = 0; i < 100000; i++) take, give

static void *nothing(void *argument) { return argument; }

int main(int count, char **arguments) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
    omp_lock_t lock;
    omp_nest_lock_t nested;
    sem_t semaphore;
    pthread_t thread;
    /* The recorder tries a mutex only in a process that has had a second thread. */
    if (count < 2 || pthread_create(&thread, NULL, nothing, NULL) || pthread_join(thread, NULL)) return 1;
    omp_init_lock(&lock);
    omp_init_nest_lock(&nested);
    sem_init(&semaphore, 0, 1);
    REPEAT("set_lock", omp_set_lock(&lock), omp_unset_lock(&lock));
    REPEAT("test_lock", omp_test_lock(&lock), omp_unset_lock(&lock));
    REPEAT("set_nest_lock", omp_set_nest_lock(&nested), omp_unset_nest_lock(&nested));
    REPEAT("mutex_lock", pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex));
    REPEAT("rwlock_rdlock", pthread_rwlock_rdlock(&shared), pthread_rwlock_unlock(&shared));
    REPEAT("rwlock_wrlock", pthread_rwlock_wrlock(&shared), pthread_rwlock_unlock(&shared));
    REPEAT("sem_wait", sem_wait(&semaphore), sem_post(&semaphore));
    return 0;
}
