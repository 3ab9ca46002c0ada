package settle

import (
	"fmt"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
)

// The signatures were made with Python's hmac module.
func TestSignatures(t *testing.T) {
	sent, body := time.Unix(1800000000, 0), []byte(`{"id":1}`)
	for _, test := range []struct {
		signature, secret string
		timed             bool
		headers           map[string]string
	}{
		{"{header: X-Sig}", secret, false, map[string]string{"X-Sig": "4d8f2d36b4170be9ecefc1bdf8b2d095718ad3b867d15f50578dca5a3e5fc8da"}},
		{"{header: X-Sig, encoding: base64}", secret, false, map[string]string{"X-Sig": "TY8tNrQXC+ns78G9+LLQlXGK07hn0V9QV43KWj5fyNo="}},
		{"{header: X-Sig, algorithm: sha1, prefix: sha1=}", secret, false, map[string]string{"X-Sig": "sha1=75B3238E7978CFF7B61E06F60EF7D54281B33C4C"}},
		{"{header: X-Sig, algorithm: sha512, encoding: base64}", "[the-secret-from-before, " + secret + "]", false, map[string]string{"X-Sig": "4PYx/PclU7GsWW/dyfbKOR3dPLGdJDOFed+6hnLVZ4qTyBJy/fNf5Ojklv+HimJesTl7cXPbuhcOR+Z1RUkVVw=="}},
		{"{header: X-Sig, prefix: v0=, timestamp: X-Time, signed: 'v0:{timestamp}:{body}'}", secret, true, map[string]string{"X-Sig": "v0=2ca2a31ab5de462a086cd4b9aee922ea9aac6d8ac04703d96982c02be0d7aaea", "X-Time": "1800000000"}},
		{"stripe", secret, true, map[string]string{"Stripe-Signature": "t=1800000000,v1=00,v1=ad31b31e2c6e62961c5e75303a3dfb0946249fc4d071c6012e611032fcbbff52,v0=00"}},
		{"standard", "whsec_YS13ZWJob29rLXNlY3JldC1mb3ItbG9vcGJhY2stdGVzdHM=", true, map[string]string{"Webhook-Id": "msg_1", "Webhook-Timestamp": "1800000000", "Webhook-Signature": "v1,AAAA v1,vyfZaWqLqZOdWno7ze2zyPxPawUpzTbNMi0IcVxTIzc="}},
	} {
		t.Run(test.signature, func(t *testing.T) {
			loaded, err := load(t, fmt.Sprintf("webhooks: [{name: a, secret: %s, signature: %s, order: {id: json:id, %s}}]", test.secret, test.signature, statuses))
			check(t, err)
			hook, err := compileWebhook(loaded.Webhooks[0])
			check(t, err)
			accepts := func(without string, body []byte, now time.Time) bool {
				var header fasthttp.RequestHeader
				for name, value := range test.headers {
					if name != without {
						header.Set(name, value)
					}
				}
				return hook.verifier.verify(&header, body, now) == nil
			}
			if !accepts("", body, sent.Add(tolerance)) || accepts("", []byte(`{"id":2}`), sent) {
				t.Error("want the signed body accepted, and no other")
			}
			for name := range test.headers {
				if accepts(name, body, sent) {
					t.Errorf("accepted without %s", name)
				}
			}
			for _, off := range []time.Duration{tolerance + time.Second, -tolerance - time.Second} {
				if got := accepts("", body, sent.Add(off)); got == test.timed {
					t.Errorf("%v from its sending, accepted is %t", off, got)
				}
			}
		})
	}
}
