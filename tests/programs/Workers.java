import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** A pool whose tasks make garbage and catch null pointers, a stack overflow, and a child. */
public class Workers {
    static long descend(long depth) {
        return descend(depth + 1) + 1;
    }

    static long work(int step) {
        long sum = 0;
        for (int number = 0; number < 3_000_000; number++) {
            String text = number % 10_000 == 0 ? null : Integer.toString(number * step);
            try {
                sum += text.length();
            } catch (NullPointerException expected) {
                sum--;
            }
        }
        return sum;
    }

    public static void main(String[] arguments) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(3);
        List<Future<Long>> sums = new ArrayList<>();
        for (int step : new int[] {1, 2, 3, 4}) {
            sums.add(pool.submit(() -> work(step)));
        }
        for (Future<Long> sum : sums) {
            System.out.println(sum.get());
        }
        try {
            descend(0);
        } catch (StackOverflowError expected) {
            System.out.println("overflowed");
        }
        new ProcessBuilder("echo", "child").inheritIO().start().waitFor();
        System.exit(6);
    }
}
