package main

// #include <stdlib.h>
import "C"

import (
	"os"
	"os/exec"
)

func makeBuffer() {
	C.malloc(7001) // in makeBuffer
}

func main() {
	makeBuffer()
	for _, program := range os.Args[1:] {
		if child := exec.Command(program); child.Start() == nil && os.Getenv("NEVER_WAIT") == "" {
			_ = child.Wait()
		}
	}
}
