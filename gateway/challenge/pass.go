package challenge

import (
	"bytes"
	"encoding/binary"
	"time"

	"stockgate/internal/sign"
)

// CookieName is the name of the cookie that holds the pass.
const CookieName = "stockgate_challenge"

// A pass's payload is its expiry in Unix seconds, then its device.
const expiryBytes = 4

// Pass returns a token that is good for one device.
func (e *Examiner) Pass(device []byte, expires time.Time) string {
	return string(e.passes.Seal(nil, append(binary.BigEndian.AppendUint32(nil, uint32(expires.Unix())), device...)))
}

// Payload is what a pass says. Its memory can be used again for the next one.
type Payload []byte

// Claimed reads a pass without checking its signature.
func Claimed(dst Payload, pass []byte) Payload {
	dst, _ = sign.Unverified(dst[:0], pass)
	return dst
}

// Open reads a pass, and leaves the payload empty if it is forged.
func (e *Examiner) Open(dst Payload, pass []byte) Payload {
	dst, _ = e.passes.Open(dst[:0], pass)
	return dst
}

// Admits reports whether the pass is this device's, and still good.
func (p Payload) Admits(device []byte, now time.Time) bool {
	return len(p) > expiryBytes && int64(binary.BigEndian.Uint32(p)) > now.Unix() && bytes.Equal(p[expiryBytes:], device)
}
