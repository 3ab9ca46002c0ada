package identity

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
	"github.com/tidwall/gjson"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"stockgate/gateway/extract"
	"stockgate/internal/setting"
)

const (
	cachedTokens = 200_000
	// recheckEvery bounds how long a cached token outlives its key.
	recheckEvery = 5 * time.Minute
	// clockSkew lets a token start early. None is granted past its expiry.
	clockSkew = 30 * time.Second

	keysRefresh = 5 * time.Minute
	keysTimeout = 3 * time.Second
	// Anyone can send a token with an unknown key id, which asks for a refresh.
	unknownKeyRefresh = 10 * time.Second
)

// A public key must never be taken for a shared secret, so the lists do not overlap.
var (
	secretMethods    = []string{"HS256", "HS384", "HS512"}
	publicKeyMethods = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}
)

// tokens names users by a claim of a JWT.
type tokens struct {
	from     extract.Source
	claim    string
	secret   []byte
	keysURL  string
	keys     keyfunc.Keyfunc // nil with a secret
	parser   *jwt.Parser
	verified cache[struct{}]
}

func newTokens(config JWTConfig) (*tokens, error) {
	from, err := extract.ParseSource(cmp.Or(config.From, "header:Authorization"))
	if err != nil {
		return nil, setting.Under("from", err)
	}
	if strings.Contains(config.From, "fixed:") {
		return nil, setting.Errorf("from", "would make everyone one user; name a header, a cookie or a parameter")
	}
	t := &tokens{from: from, claim: cmp.Or(config.Claim, "sub"), keysURL: config.JWKS}
	methods := secretMethods
	switch [3]bool{config.Secret != "", config.SecretBase64 != "", config.JWKS != ""} {
	case [3]bool{true, false, false}:
		t.secret = []byte(config.Secret)
	case [3]bool{false, true, false}:
		if t.secret, err = base64.StdEncoding.DecodeString(config.SecretBase64); err != nil || len(t.secret) == 0 {
			return nil, setting.Errorf("secret_base64", "is not padded base64; for a secret that is plain text, use secret")
		}
	case [3]bool{false, false, true}:
		if u, err := url.Parse(config.JWKS); err != nil || u.Host == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http" {
			return nil, setting.Errorf("jwks", "is not a plain URL; write one such as https://login.example.com/.well-known/jwks.json")
		}
		methods = publicKeyMethods
	default:
		return nil, errors.New("needs exactly one of secret, secret_base64 and jwks")
	}
	options := []jwt.ParserOption{jwt.WithValidMethods(methods), jwt.WithLeeway(clockSkew), jwt.WithIssuer(config.Issuer)}
	if config.Audience != "" {
		options = append(options, jwt.WithAudience(config.Audience))
	}
	t.parser = jwt.NewParser(options...)
	return t, nil
}

func (t *tokens) connect(ctx context.Context, deps Deps) (err error) {
	t.verified = newCache[struct{}](cachedTokens)
	if t.keysURL == "" {
		return nil
	}
	t.keys, err = keyfunc.NewDefaultOverrideCtx(ctx, []string{t.keysURL}, keyfunc.Override{
		HTTPTimeout:       keysTimeout,
		RateLimitWaitMax:  keysTimeout,
		RefreshInterval:   keysRefresh,
		RefreshUnknownKID: rate.NewLimiter(rate.Every(unknownKeyRefresh), 1),
		RefreshErrorHandlerFunc: func(string) func(context.Context, error) {
			return func(_ context.Context, err error) { deps.Log.Warn("cannot fetch the JWKS", zap.Error(err)) }
		},
	})
	if err != nil {
		return fmt.Errorf("jwks: %w", err)
	}
	return nil
}

func (t *tokens) claimed(req *extract.Request, c *Client) (user []byte, known bool) {
	_, user, _ = t.read(req, c)
	return user, true
}

// verify takes the user from the same reading as claimed, so the two agree.
func (t *tokens) verify(req *extract.Request, c *Client) ([]byte, error) {
	token, user, err := t.read(req, c)
	if len(user) == 0 {
		return nil, err
	}
	if _, found := t.verified.get(token); found {
		return user, nil
	}
	if _, err := t.parser.ParseWithClaims(string(token), &validity{}, t.key); err != nil {
		return nil, t.missingKeys()
	}
	t.verified.put(token, struct{}{}, recheckEvery)
	return user, nil
}

func (t *tokens) recall(req *extract.Request, c *Client) []byte {
	token, user, _ := t.read(req, c)
	if _, found := t.verified.get(token); !found {
		return nil
	}
	return user
}

// read returns the request's token, and the user that it claims unless it has expired.
func (t *tokens) read(req *extract.Request, c *Client) (token, user []byte, err error) {
	if token, err = t.from.Value(req); err != nil {
		return nil, nil, ErrConflict
	}
	if _, bare, hasScheme := bytes.Cut(token, []byte(" ")); hasScheme {
		token = bytes.TrimSpace(bare)
	}
	_, rest, _ := bytes.Cut(token, []byte("."))
	payload, _, complete := bytes.Cut(rest, []byte("."))
	if !complete || len(token) > maxCredentialBytes {
		return nil, nil, nil
	}
	var malformed error
	if c.scratch, malformed = base64.RawURLEncoding.AppendDecode(c.scratch[:0], payload); malformed != nil {
		return nil, nil, nil
	}
	claims := view(c.scratch)
	if expiry := gjson.Get(claims, "exp"); expiry.Exists() && expiry.Int() <= time.Now().Unix() {
		return nil, nil, nil
	}
	c.scratch = append(c.scratch, nameAt(claims, t.claim)...)
	return token, c.scratch[len(claims):], nil
}

func (t *tokens) key(token *jwt.Token) (any, error) {
	if t.keys == nil {
		return t.secret, nil
	}
	return t.keys.KeyfuncCtx(context.Background())(token)
}

// missingKeys tells a key server that has never answered from a bad token.
func (t *tokens) missingKeys() error {
	if t.keys == nil {
		return nil
	}
	if keys, err := t.keys.Storage().KeyReadAll(context.Background()); err != nil || len(keys) == 0 {
		return ErrUnavailable
	}
	return nil
}

// validity is the registered claims, but for ids that some shops write as numbers.
type validity struct {
	jwt.RegisteredClaims
	Subject any `json:"sub"`
	ID      any `json:"jti"`
}

// nameAt returns the text or the number at path in a JSON document. A number
// keeps its digits, so that 19-digit ids stay apart.
func nameAt(document, path string) string {
	var name string
	switch found := gjson.Get(document, path); found.Type {
	case gjson.String:
		name = found.Str
	case gjson.Number:
		name = found.Raw
	}
	return usable(name)
}
