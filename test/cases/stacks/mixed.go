// A leaf with no frame, a call into C, and a call from there back into Go.
package main

// void in_c(long rounds);
import "C"

const rounds = 60000000

var sink uint64

//go:noinline
func leaf(n int) {
	for i := 0; i < n; i++ {
		sink = sink*3 + 1
	}
}

//go:noinline
func caller() {
	leaf(rounds)
	sink++
}

//go:noinline
func throughC() {
	C.in_c(rounds)
}

//export calledBack
//go:noinline
func calledBack() {
	leaf(rounds)
	sink++
}

func main() {
	caller()
	throughC()
}
