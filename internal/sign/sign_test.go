package sign

import (
	"bytes"
	"testing"
)

var secret = []byte("0123456789abcdef0123456789abcdef")

func TestATokenOpensToItsPayload(t *testing.T) {
	for _, payload := range [][]byte{nil, []byte("a.b"), {0, 255, '\n'}, bytes.Repeat([]byte("x"), 5000)} {
		token := New(secret, "device").Seal([]byte("name="), payload)[len("name="):]
		want := append([]byte("kept"), payload...)
		if got, ok := New(secret, "device").Open([]byte("kept"), token); !ok || !bytes.Equal(got, want) {
			t.Errorf("Open(%q) = %q, %v", token, got, ok)
		}
		if got, ok := Unverified([]byte("kept"), token); !ok || !bytes.Equal(got, want) {
			t.Errorf("Unverified(%q) = %q, %v", token, got, ok)
		}
	}
}

func TestNoOtherTokenOpens(t *testing.T) {
	signer := New(secret, "device")
	token := signer.Seal(nil, []byte("payload"))
	others := [][]byte{
		New(secret, "pass").Seal(nil, []byte("payload")),
		New([]byte("another secret"), "device").Seal(nil, []byte("payload")),
	}
	for i := range token {
		others = append(others, token[:i])
		for b := range 256 {
			others = append(others, append(append(bytes.Clone(token[:i+1]), byte(b)), token[i+1:]...))
			if changed := bytes.Clone(token); changed[i] != byte(b) {
				changed[i] = byte(b)
				others = append(others, changed)
			}
		}
	}
	for _, other := range others {
		if got, ok := signer.Open(nil, other); ok || len(got) != 0 {
			t.Fatalf("%q opened to %q", other, got)
		}
	}
}
