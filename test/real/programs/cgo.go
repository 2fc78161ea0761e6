// Goroutines that move between Go and C, under a runtime that makes its own system calls.
package main

/*
__attribute__((noinline)) static unsigned long mix_in_c(unsigned long x)
{
	for (int i = 0; i < 2000000; i++)
		x = x * 6364136223846793005 + (x >> 29);
	return x;
}
*/
import "C"

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
)

//go:noinline
func tallyInGo(seed int) int {
	counts := map[string]int{}
	for i := 0; i < 40000; i++ {
		counts[strconv.Itoa(i*seed%5003)]++
	}
	return len(counts)
}

func main() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGIO, syscall.SIGUSR1)
	results := make(chan uint64)
	for worker := 1; worker <= 8; worker++ {
		go func(seed int) {
			var check uint64
			for round := 0; round < 30; round++ {
				check += uint64(C.mix_in_c(C.ulong(seed))) + uint64(tallyInGo(seed))
			}
			results <- check
		}(worker)
	}
	var check uint64
	for worker := 1; worker <= 8; worker++ {
		check += <-results
	}
	syscall.Kill(os.Getpid(), syscall.SIGUSR1)
	fmt.Println(check, <-signals, exec.Command("true").Run())
}
