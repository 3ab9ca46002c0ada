package identity

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const jwtSecret = "the shop's secret"

type claims = jwt.MapClaims

func signed(method jwt.SigningMethod, key any, keyID string, of claims) string {
	token := jwt.NewWithClaims(method, of)
	token.Header["kid"] = keyID
	return "Authorization: Bearer " + must(token.SignedString(key))
}

func bearer(of claims) string { return signed(jwt.SigningMethodHS256, []byte(jwtSecret), "", of) }

func in(d time.Duration) int64 { return time.Now().Add(d).Unix() }

func TestJWT(t *testing.T) {
	r := newResolver(t, newDeps(t), fmt.Sprintf("user: {jwt: {secret: %q}}", jwtSecret))
	ann := bearer(claims{"sub": "ann", "exp": in(time.Hour)})
	annParts, bobParts := strings.Split(ann, "."), strings.Split(bearer(claims{"sub": "bob"}), ".")
	for _, tc := range []struct{ header, want string }{
		{ann, "ann"},
		{strings.Replace(ann, "Bearer ", "bearer   ", 1), "ann"},
		{strings.Replace(ann, "Bearer ", "", 1), "ann"},
		{signed(jwt.SigningMethodHS512, []byte(jwtSecret), "", claims{"sub": `a"é<`}), `a"é<`},
		{bearer(claims{"sub": int64(9007199254740993123), "jti": 7}), "9007199254740993123"},
		{bearer(claims{"sub": "ann", "nbf": in(5 * time.Second)}), "ann"},
		{bearer(claims{"sub": "ann", "nbf": in(time.Hour)}), ""},
		{bearer(claims{"sub": "ann", "exp": in(-time.Second)}), ""},
		{bearer(claims{"sub": "ann", "exp": "never"}), ""},
		{bearer(claims{"sub": []string{"ann"}}), ""},
		{bearer(claims{"name": "ann"}), ""},
		{bearer(claims{"sub": "ann", "padding": strings.Repeat("x", maxCredentialBytes)}), ""},
		{signed(jwt.SigningMethodHS256, []byte("a guess"), "", claims{"sub": "ann"}), ""},
		{signed(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "", claims{"sub": "ann"}), ""},
		{annParts[0] + "." + bobParts[1] + "." + annParts[2], ""},
		{annParts[0] + "." + annParts[1] + ".", ""},
		{"Authorization: Bearer ..", ""},
		{"Authorization: Basic YTpi", ""},
	} {
		for range 2 { // the second time from the cache
			expectBuyer(t, tc.want, r, stranger, tc.header)
		}
	}
	expectError(t, ErrConflict, r, stranger, ann, bearer(claims{"sub": "bob"}))

	c := claim(r, stranger, ann)
	if err := r.Verify(request(ann), c, false); err != nil || len(c.User) > 0 {
		t.Errorf("an unchecked user was left: %q, %v", c.User, err)
	}
}

func TestJWTOptions(t *testing.T) {
	r := newResolver(t, newDeps(t), fmt.Sprintf("user: {jwt: {from: 'cookie:token', claim: user.id, issuer: shop, audience: web, secret_base64: %q}}",
		base64.StdEncoding.EncodeToString([]byte(jwtSecret))))
	cookie := func(issuer, audience string) string {
		return strings.Replace(bearer(claims{"user": claims{"id": 42}, "iss": issuer, "aud": audience}), "Authorization: Bearer ", "Cookie: token=", 1)
	}
	expectBuyer(t, "42", r, stranger, cookie("shop", "web"))
	expectBuyer(t, "", r, stranger, cookie("other", "web"))
	expectBuyer(t, "", r, stranger, cookie("shop", "other"))
}

func TestACachedTokenStillExpires(t *testing.T) {
	t.Parallel()
	r := newResolver(t, newDeps(t), fmt.Sprintf("user: [{jwt: {secret: %q}}, guest]", jwtSecret))
	device, guest := newDevice(r, "a")
	expiry := in(3 * time.Second)
	token := bearer(claims{"sub": "ann", "exp": expiry})
	expectBuyer(t, "ann", r, stranger, token, device)
	time.Sleep(time.Until(time.Unix(expiry, 0)))
	expectBuyer(t, guest, r, stranger, token, device)
}

func TestJWKS(t *testing.T) {
	keys := map[string]*ecdsa.PrivateKey{"old": must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), "new": must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	var published atomic.Value
	var fetches atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fetches.Add(1)
		id, up := published.Load().(string)
		if !up {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		point, encode := must(keys[id].PublicKey.Bytes()), base64.RawURLEncoding.EncodeToString
		fmt.Fprintf(w, `{"keys":[{"kty":"EC","crv":"P-256","kid":%q,"x":%q,"y":%q}]}`, id, encode(point[1:33]), encode(point[33:]))
	}))
	defer server.Close()
	deps, config := newDeps(t), fmt.Sprintf("user: {jwt: {jwks: %q}}", server.URL)
	token := func(key, id string) string {
		return signed(jwt.SigningMethodES256, keys[key], id, claims{"sub": "ann"})
	}

	expectError(t, ErrUnavailable, newResolver(t, deps, config), stranger, token("old", "old"))

	published.Store("old")
	r := newResolver(t, deps, config)
	expectBuyer(t, "ann", r, stranger, token("old", "old"))
	expectBuyer(t, "", r, stranger, token("new", "old"))
	expectBuyer(t, "", r, stranger, signed(jwt.SigningMethodHS256, must(keys["old"].PublicKey.Bytes()), "old", claims{"sub": "ann"}))

	published.Store("new")
	expectBuyer(t, "ann", r, stranger, token("new", "new"))
	before, start := fetches.Load(), time.Now()
	for i := range 50 {
		expectBuyer(t, "", r, stranger, token("new", fmt.Sprint(i)))
	}
	if more := fetches.Load() - before; more > 1+int32(time.Since(start)/unknownKeyRefresh) {
		t.Errorf("made-up key ids caused %d fetches", more)
	}

	r.Close()
	expectBuyer(t, "ann", r, stranger, token("new", "new"))
}
