// Goroutines that the runtime must preempt by signals, nil pointers that it recovers from, and a child.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
)

func recovers(pointer *int) (recovered bool) {
	defer func() { recovered = recover() != nil }()
	return *pointer > 0
}

func main() {
	sums := make(chan int)
	for step := 1; step <= 4; step++ {
		go func(step int) {
			sum := 0
			for number := 0; number < 40000000; number++ {
				sum += number % step
				if number%100000 == 0 && recovers(nil) {
					sum++
				}
			}
			sums <- sum
		}(step)
	}
	total := 0
	for step := 1; step <= 4; step++ {
		runtime.GC()
		total += <-sums
	}
	output, _ := exec.Command("echo", "child").Output()
	fmt.Println(total, string(output))
	os.Exit(4)
}
