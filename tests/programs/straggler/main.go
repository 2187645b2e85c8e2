// One of two goroutines is late in every round. Their waits make no call of the C library.
package main

import "C"
import "sync"

var sums [2]float64

//go:noinline
func common(value float64) float64 {
	for step := 0; step < 15000000; step++ {
		value = value*0.999 + 0.5
	}
	return value
}

//go:noinline
func late(value float64) float64 {
	for step := 0; step < 30000000; step++ {
		value = value*0.998 + 0.5
	}
	return value
}

func main() {
	for round := 0; round < 10; round++ {
		var group sync.WaitGroup
		for member := range sums {
			group.Add(1)
			go func(member int) {
				if member == 1 {
					sums[member] = late(sums[member])
				}
				sums[member] = common(sums[member])
				group.Done()
			}(member)
		}
		group.Wait()
	}
}
