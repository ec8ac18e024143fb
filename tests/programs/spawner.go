// Starts a program as Go does, without libc: spawner MODE PROGRAM [ARGUMENT...].
package main

import (
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"unsafe"
)

func spawn(environment []string) {
	command := exec.Command(os.Args[2], os.Args[3:]...)
	command.Env = environment
	if err := command.Run(); err != nil {
		panic(err)
	}
}

// Each depth leaves the hook another amount of the goroutine's stack.
func descend(depth int) {
	if depth > 0 {
		descend(depth - 1)
	} else if syscall.Exec("\x00", nil, nil) == nil {
		panic("a path with a NUL was executed")
	}
}

func stress() {
	var group sync.WaitGroup
	go func() {
		for {
			runtime.GC()
		}
	}()
	for depth := 0; depth < 5000; depth++ {
		group.Add(1)
		go func(depth int) {
			defer group.Done()
			descend(depth % 500)
		}(depth)
	}
	group.Wait()
}

func main() {
	switch os.Args[1] {
	case "inherits":
		spawn(nil)
		spawn(nil)
	case "own":
		spawn(nil)
		spawn([]string{"A=b"})
	case "replaces":
		panic(syscall.Exec(os.Args[2], os.Args[2:], os.Environ()))
	case "replaces_own":
		panic(syscall.Exec(os.Args[2], os.Args[2:], nil))
	case "replaces_raw":
		path, _ := syscall.BytePtrFromString(os.Args[2])
		words, _ := syscall.SlicePtrFromStrings(os.Args[2:])
		syscall.Syscall(syscall.SYS_EXECVE, uintptr(unsafe.Pointer(path)), uintptr(unsafe.Pointer(&words[0])), 0)
	case "stress":
		stress()
	}
}
