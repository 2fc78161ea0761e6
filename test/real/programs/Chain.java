/** Calls that can go only one way, in frames of unlike sizes; step3 is kept in the interpreter. */
public class Chain {
	static long sum;

	static void step5(int n) {
		for (int i = 0; i < n % 40; i++)
			sum = sum * 31 + i;
	}

	static void step4(int n) {
		long a = sum, b = sum * n, c = sum ^ n;
		for (int i = 0; i < 8; i++)
			step5(n + i);
		sum += a + b * c;
	}

	static void step3(int n, long a, long b) {
		long c = a + b, d = a - b;
		step4(n);
		sum += c * d;
	}

	static void step2(int n) {
		step3(n, sum, n);
		sum++;
	}

	static void step1(int n) {
		for (int i = 0; i < 100; i++)
			step2(n + i);
	}

	public static void main(String[] arguments) {
		for (int i = 0; i < 40000; i++)
			step1(i);
	}
}
