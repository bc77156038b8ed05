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
	if len(os.Args) > 1 {
		_ = exec.Command(os.Args[1]).Run()
	}
}
