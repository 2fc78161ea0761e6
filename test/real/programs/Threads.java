// Compiled Java on several threads, with the faults that the JVM handles itself: null checks and a stack overflow.
import java.util.TreeMap;
import java.util.stream.IntStream;

public class Threads {
    static long churn(int seed) {
        TreeMap<String, Integer> counts = new TreeMap<>();
        long missing = 0;
        for (int i = 0; i < 400_000; i++) {
            String key = Integer.toHexString(i * seed % 50_021);
            try {
                counts.put(key, counts.get(key) + 1);
            } catch (NullPointerException absent) {
                counts.put(key, 1);
                missing++;
            }
        }
        return missing + counts.lastKey().hashCode();
    }

    static int overflow(int depth) {
        return overflow(depth + 1) + 1;
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println(IntStream.range(7, 11).parallel().mapToLong(Threads::churn).sum());
        for (int i = 0; i < 50; i++) {
            try {
                overflow(0);
            } catch (StackOverflowError expected) {
                System.out.print('.');
            }
        }
        System.out.println(new ProcessBuilder("true").start().waitFor());
    }
}
