package main

// #include <stdlib.h>
import "C"

func makeBuffer() {
	C.malloc(7001) // in makeBuffer
}

func main() {
	makeBuffer()
}
