// Calls that can go only one way, in frames of unlike sizes.
let sum = 0;

function step5(n) {
	for (let i = 0; i < n % 40; i++) sum = (sum * 31 + i) & 0xffff;
}

function step4(n) {
	const a = sum, b = sum ^ n;
	for (let i = 0; i < 8; i++) step5(n + i);
	sum = (sum + a + b) & 0xffff;
}

function step3(n, a, missing) {
	step4(n);
	sum = (sum + a + (missing ?? 1)) & 0xffff;
}

function step2(n) {
	step3(n, sum);
	sum++;
}

function step1(n) {
	for (let i = 0; i < 100; i++) step2(n + i, "one too many");
}

for (let i = 0; i < 20000; i++) step1(i);
