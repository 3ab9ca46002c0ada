package settle

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"hash"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"stockgate/internal/setting"
)

const (
	minSecretBytes = 16
	// tolerance is how far a signed timestamp may be from this machine's clock.
	tolerance = 5 * time.Minute
)

var (
	errSignature = errors.New("the signature does not match")
	errTimestamp = errors.New("the signed timestamp is missing, or more than 5 minutes off")
)

// SignatureConfig is how a sender signs. Its short form is a scheme's name.
type SignatureConfig struct {
	Scheme    string `yaml:"scheme"`
	Header    string `yaml:"header"`
	Algorithm string `yaml:"algorithm"`
	Encoding  string `yaml:"encoding"`
	Prefix    string `yaml:"prefix"`
	// Timestamp is the header that has the time of sending.
	Timestamp string `yaml:"timestamp"`
	// Signed is the text that the HMAC covers. It ends with {body}.
	Signed string `yaml:"signed"`
}

// UnmarshalYAML reads the short or the long form.
func (c *SignatureConfig) UnmarshalYAML(unmarshal func(any) error) error {
	if unmarshal(&c.Scheme) == nil {
		return nil
	}
	type long SignatureConfig
	return unmarshal((*long)(c))
}

var (
	algorithms = map[string]func() hash.Hash{"sha1": sha1.New, "sha256": sha256.New, "sha512": sha512.New}
	encodings  = map[string]func(string) ([]byte, error){"hex": hex.DecodeString, "base64": base64.StdEncoding.DecodeString}
)

// envelope is what a request's headers say about its signature.
type envelope struct {
	signatures []string
	timestamp  string
	// preamble is the signed text that comes before the body.
	preamble string
}

type verifier struct {
	keys   [][]byte
	hash   func() hash.Hash
	decode func(string) ([]byte, error)
	open   func(*fasthttp.RequestHeader) envelope
	timed  bool
}

func compileVerifier(from SignatureConfig, secrets []string) (*verifier, error) {
	v, err := compileScheme(from)
	if err != nil {
		return nil, setting.Under("signature", err)
	}
	if len(secrets) == 0 {
		return nil, setting.Errorf("secret", "is missing; add the one that the sender signs with, such as secret: ${WEBHOOK_SECRET}")
	}
	for _, secret := range secrets {
		key := []byte(secret)
		if from.Scheme == "standard" {
			if key, err = base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_")); err != nil {
				return nil, setting.Errorf("secret", "is not a Standard Webhooks secret, which is whsec_ and then base64")
			}
		}
		if len(key) < minSecretBytes {
			return nil, setting.Errorf("secret", "is too short: whoever guesses it can put sold units back on sale; use %d bytes or more", minSecretBytes)
		}
		v.keys = append(v.keys, key)
	}
	return v, nil
}

func compileScheme(from SignatureConfig) (*verifier, error) {
	switch from {
	case SignatureConfig{Scheme: "standard"}:
		return &verifier{hash: sha256.New, decode: encodings["base64"], open: openStandard, timed: true}, nil
	case SignatureConfig{Scheme: "stripe", Header: from.Header}:
		return &verifier{hash: sha256.New, decode: encodings["hex"], open: openStripe(cmp.Or(from.Header, "Stripe-Signature")), timed: true}, nil
	}
	v := &verifier{hash: algorithms[cmp.Or(from.Algorithm, "sha256")], decode: encodings[cmp.Or(from.Encoding, "hex")], timed: from.Timestamp != ""}
	if v.timed {
		from.Signed = cmp.Or(from.Signed, "{timestamp}.{body}")
	}
	preamble, coversBody := strings.CutSuffix(cmp.Or(from.Signed, "{body}"), "{body}")
	switch {
	case from.Scheme != "" || from.Header == "":
		return nil, errors.New("must be standard, stripe, or a plain HMAC such as {header: X-Signature, encoding: base64}; only stripe takes a header beside its name")
	case v.hash == nil:
		return nil, setting.Errorf("algorithm", "must be sha256, sha512 or sha1, not %q", from.Algorithm)
	case v.decode == nil:
		return nil, setting.Errorf("encoding", "must be hex or base64, not %q", from.Encoding)
	case !coversBody || v.timed != strings.Contains(preamble, "{timestamp}"):
		return nil, setting.Errorf("signed", `must end with {body}, and have {timestamp} just when timestamp names a header, as in "{timestamp}.{body}"`)
	}
	v.open = func(header *fasthttp.RequestHeader) envelope {
		timestamp := string(header.Peek(from.Timestamp))
		return envelope{
			signatures: after(from.Prefix, []string{string(header.Peek(from.Header))}),
			timestamp:  timestamp, preamble: strings.ReplaceAll(preamble, "{timestamp}", timestamp),
		}
	}
	return v, nil
}

func openStandard(header *fasthttp.RequestHeader) envelope {
	timestamp := string(header.Peek("Webhook-Timestamp"))
	return envelope{
		signatures: after("v1,", strings.Fields(string(header.Peek("Webhook-Signature")))),
		timestamp:  timestamp, preamble: string(header.Peek("Webhook-Id")) + "." + timestamp + ".",
	}
}

func openStripe(name string) func(*fasthttp.RequestHeader) envelope {
	return func(header *fasthttp.RequestHeader) envelope {
		parts := strings.Split(string(header.Peek(name)), ",")
		timestamp := cmp.Or(after("t=", parts)...)
		return envelope{signatures: after("v1=", parts), timestamp: timestamp, preamble: timestamp + "."}
	}
}

// after returns the rest of each part that starts with prefix.
func after(prefix string, parts []string) (rests []string) {
	for _, part := range parts {
		if rest, ok := strings.CutPrefix(strings.TrimSpace(part), prefix); ok && rest != "" {
			rests = append(rests, rest)
		}
	}
	return rests
}

func (v *verifier) verify(header *fasthttp.RequestHeader, body []byte, now time.Time) error {
	sent := v.open(header)
	if len(sent.signatures) == 0 {
		return errSignature
	}
	if v.timed && now.Sub(parseTime(sent.timestamp)).Abs() > tolerance {
		return errTimestamp
	}
	for _, key := range v.keys {
		mac := hmac.New(v.hash, key)
		mac.Write([]byte(sent.preamble))
		mac.Write(body)
		want := mac.Sum(nil)
		if slices.ContainsFunc(sent.signatures, func(text string) bool {
			got, err := v.decode(text)
			return err == nil && hmac.Equal(got, want)
		}) {
			return nil
		}
	}
	return errSignature
}
