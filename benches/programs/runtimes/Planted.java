import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Even tasks on two threads, of which one in each round also calls the planted `repair`. */
public final class Planted {
    private Planted() {}

    static long simulate() {
        long state = 1;
        for (int step = 0; step < 5_000_000; step++) {
            state = (state * 31 + step) % 1009;
        }
        return state;
    }

    static long repair() {
        long damaged = 1;
        for (int cell = 0; cell < 20_000_000; cell++) {
            damaged = (damaged * 17 + cell) % 1013;
        }
        return damaged;
    }

    public static void main(String[] arguments) throws InterruptedException {
        ExecutorService pool = Executors.newFixedThreadPool(2);
        List<Callable<Long>> tasks = new ArrayList<>();
        for (int number = 0; number < 8; number++) {
            boolean isLast = number == 7;
            tasks.add(() -> simulate() + (isLast ? repair() : 0));
        }
        for (int round = 0; round < 12; round++) {
            pool.invokeAll(tasks);
        }
        pool.shutdown();
    }
}
