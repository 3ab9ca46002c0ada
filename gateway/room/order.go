package room

import (
	"crypto/sha256"
	"math/bits"
	"math/rand/v2"
)

// minHalf keeps the halves wide enough that a short line is shuffled evenly too.
const minHalf = 3

// order is a shuffle of the first numbers that takes no memory for each: a
// Feistel network, repeated until its result is in range.
type order struct {
	shuffled uint64
	half     int // bits
	keys     [12]uint64
}

func newOrder(seed []byte, shuffled int64) order {
	o := order{shuffled: uint64(max(shuffled, 0))}
	o.half = max((bits.Len64(o.shuffled)+1)/2, minHalf)
	source := rand.NewChaCha8(sha256.Sum256(seed))
	for i := range o.keys {
		o.keys[i] = source.Uint64()
	}
	return o
}

// position counts from 0. Those who came after the draw keep their order.
func (o *order) position(number int64) int64 {
	x := uint64(number)
	if x >= o.shuffled {
		return number
	}
	for {
		left, right := x>>o.half, x&(1<<o.half-1)
		for _, key := range o.keys {
			left, right = right, left^mix(right+key)>>(64-o.half)
		}
		if x = left<<o.half | right; x < o.shuffled {
			return int64(x)
		}
	}
}

// mix need not be a cipher: no position is shown until none can be changed.
func mix(x uint64) uint64 {
	high, low := bits.Mul64(x, 0x9e3779b97f4a7c15)
	return (high ^ low) * 0xd6e8feb86659fd93
}
