// Causal attention on the best device.
package main

import (
	"fmt"
	"log"

	"fattn"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	device := must(fattn.Best())
	defer device.Close()
	plan := must(fattn.Attention(fattn.BF16, 1, 1, 64).Bounds(1, 4, 4, 0).Causal(true).Plan(device))
	defer plan.Close()

	shape := []int{1, 4, 1, 64} // batch, sequence, heads, head size
	q, v, out := make([]fattn.BFloat16, 256), make([]fattn.BFloat16, 256), make([]fattn.BFloat16, 256)
	for i := range v { // q is 0, so a query averages the values that it sees
		v[i] = fattn.ToBFloat16(float32(i / 64))
	}
	err := plan.Run(fattn.Host(fattn.Q, q, shape...), fattn.Host(fattn.K, v, shape...),
		fattn.Host(fattn.V, v, shape...), fattn.Host(fattn.Out, out, shape...))
	fmt.Println(must(out[255], err).Float32()) // 1.5
}
