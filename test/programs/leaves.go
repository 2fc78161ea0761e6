// Works a little and ends as its argument says: with that status, or as that program.
package main

import "C"

import (
	"os"
	"strconv"
	"syscall"
)

var sum uint64

func main() {
	for i := uint64(0); i < 1e8; i++ {
		sum = sum*3 + i
	}
	if status, err := strconv.Atoi(os.Args[1]); err == nil {
		os.Exit(status)
	}
	panic(syscall.Exec(os.Args[1], os.Args[1:], os.Environ()))
}
