package identity

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"time"

	"stockgate/internal/setting"
	"stockgate/limiter"
)

// Config is the `identity:` key. The zero value makes every device a guest.
type Config struct {
	User   UserSources  `yaml:"user"`
	Device DeviceConfig `yaml:"device"`
	// GuestHoldsPerIP is the most unpaid units of a SKU that the guests at one
	// address may have. Default 10.
	GuestHoldsPerIP *int64 `yaml:"guest_holds_per_ip"`
}

// UserSources are the ways in which a user can be named: one, or a list.
type UserSources []UserSource

// UserSource has exactly one of its fields set.
type UserSource struct {
	JWT *JWTConfig `yaml:"jwt"`
	// Header is a header that a trusted proxy sets.
	Header  string         `yaml:"header"`
	Session *SessionConfig `yaml:"session"`
	// Guest, written as the word "guest", lets a device buy without a user.
	Guest bool `yaml:"-"`
}

// JWTConfig names the user by a claim of a signed token.
type JWTConfig struct {
	From  string `yaml:"from"`  // default header:Authorization
	Claim string `yaml:"claim"` // default sub
	// One of these three gives the keys.
	Secret       string `yaml:"secret"`
	SecretBase64 string `yaml:"secret_base64"`
	JWKS         string `yaml:"jwks"`
	Issuer       string `yaml:"issuer"`
	Audience     string `yaml:"audience"`
}

// SessionConfig names the user by asking the shop whose session this is.
type SessionConfig struct {
	// From is the credential, and then whatever must be sent along with it.
	From Names `yaml:"from"`
	// Lookup is "[METHOD ]/path" at the shop.
	Lookup string `yaml:"lookup"`
	// GraphQL is a query to post to Lookup.
	GraphQL string            `yaml:"graphql"`
	Headers map[string]string `yaml:"headers"`
	// User is where the answer names the account, such as "json:customer.id".
	User string `yaml:"user"`
	// Cache is how long an answer is believed. Default one minute.
	Cache time.Duration `yaml:"cache"`
	// Misses is the rate at which one address may show sessions that are
	// nobody's. Default 120/m.
	Misses string `yaml:"misses"`
}

// DeviceConfig says how devices are told apart. The default is a signed cookie.
type DeviceConfig struct {
	// Header is a header that a trusted proxy sets, in place of the cookie.
	Header string `yaml:"header"`
	// Issue is the rate at which one address is given cookies. Default 60/m.
	Issue string `yaml:"issue"`
}

// Names is one name or a list of them.
type Names []string

// UnmarshalYAML reads either form.
func (n *Names) UnmarshalYAML(unmarshal func(any) error) error {
	return oneOrList(unmarshal, (*[]string)(n))
}

// UnmarshalYAML reads either form.
func (s *UserSources) UnmarshalYAML(unmarshal func(any) error) error {
	return oneOrList(unmarshal, (*[]UserSource)(s))
}

func oneOrList[T any](unmarshal func(any) error, list *[]T) error {
	var shape []any
	if unmarshal(&shape) == nil {
		return unmarshal(list)
	}
	*list = make([]T, 1)
	return unmarshal(&(*list)[0])
}

// UnmarshalYAML reads the word "guest" or a mapping.
func (s *UserSource) UnmarshalYAML(unmarshal func(any) error) error {
	var word string
	if unmarshal(&word) != nil {
		type fields UserSource
		return unmarshal((*fields)(s))
	}
	if s.Guest = word == "guest"; !s.Guest {
		return fmt.Errorf("%q is not a source of users; write guest, or a mapping with jwt, header or session", word)
	}
	return nil
}

// Validate reports the first mistake. It does no I/O.
func (c Config) Validate() error {
	_, err := compile(c)
	return err
}

// compile makes a Resolver that is not yet connected to anything.
func compile(config Config) (*Resolver, error) {
	r := &Resolver{guests: len(config.User) == 0, guestHolds: defaultGuestHolds}
	for i, from := range config.User {
		err := r.addSource(from)
		if err == nil && from.Guest && i < len(config.User)-1 {
			err = errors.New("guest comes before another source; put it last")
		}
		if err != nil && len(config.User) == 1 {
			return nil, setting.Under("user", err)
		}
		if err != nil {
			return nil, setting.At("user", i, err)
		}
	}
	if holds := config.GuestHoldsPerIP; holds != nil {
		if r.guestHolds = *holds; *holds < 1 {
			return nil, setting.Errorf("guest_holds_per_ip", "must be at least 1 (got %d); to keep guests out, set identity.user without guest", *holds)
		}
	}
	if err := r.setDevices(config.Device); err != nil {
		return nil, setting.Under("device", err)
	}
	return r, nil
}

func (r *Resolver) addSource(from UserSource) error {
	var source userSource
	var key string
	var err error
	switch from {
	case UserSource{}:
		return errors.New("names no source; write jwt, header, session or guest")
	case UserSource{Guest: true}:
		r.guests = true
		return nil
	case UserSource{Header: from.Header}:
		key, source, err = "header", trustedHeader(from.Header), r.trust(from.Header)
	case UserSource{JWT: from.JWT}:
		key = "jwt"
		source, err = newTokens(*from.JWT)
	case UserSource{Session: from.Session}:
		key = "session"
		source, err = newSessions(*from.Session)
	default:
		return errors.New("names several sources; write them as a list, one to an item")
	}
	r.users = append(r.users, source)
	return setting.Under(key, err)
}

func (r *Resolver) setDevices(config DeviceConfig) (err error) {
	switch {
	case config.Header == "":
		r.cookies.rate, err = limiter.ParseRate(cmp.Or(config.Issue, defaultIssueRate))
		return setting.Under("issue", err)
	case config.Issue != "":
		return setting.Errorf("issue", "no cookies are issued when a header names the device; remove issue or header")
	}
	r.deviceHeader = trustedHeader(config.Header)
	return setting.Under("header", r.trust(config.Header))
}

// trust notes a header that only a trusted proxy may send.
func (r *Resolver) trust(header string) error {
	r.trusted = append(r.trusted, header)
	return checkHeaderName(header)
}

var headerName = regexp.MustCompile("^[0-9A-Za-z!#$%&'*+.^_`|~-]+$")

func checkHeaderName(name string) error {
	if !headerName.MatchString(name) {
		return fmt.Errorf("%q is not a header's name; write one such as X-User", name)
	}
	return nil
}
