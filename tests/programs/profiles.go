// Writes a CPU and a heap profile with Go's own writer: profiles CPU-FILE HEAP-FILE.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"time"
)

var kept [1000]*[4096]byte
var dropped *[512]byte
var sum uint64

// Small enough to be inlined.
func block() *[4096]byte { return new([4096]byte) }

//go:noinline
func keep() {
	for i := range kept {
		kept[i] = block()
	}
}

//go:noinline
func drop() {
	for i := 0; i < 300; i++ {
		dropped = new([512]byte)
	}
	dropped = nil
}

//go:noinline
func spin() {
	for start := time.Now(); time.Since(start) < 400*time.Millisecond; {
		for i := uint64(0); i < 1000000; i++ {
			sum = sum*31 + i
		}
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func main() {
	runtime.MemProfileRate = 1
	cpu, err := os.Create(os.Args[1])
	check(err)
	heap, err := os.Create(os.Args[2])
	check(err)

	keep()
	drop()
	runtime.GC()
	check(pprof.WriteHeapProfile(heap))

	check(pprof.StartCPUProfile(cpu))
	spin()
	pprof.StopCPUProfile()
}
