// Package identity tells who a request comes from: its address, its device and
// its user. It does so twice. Claimed is nearly free and is good enough to
// refuse on, since a liar only gets themselves refused. Verify must follow
// before anything is granted or charged.
package identity

import (
	"bytes"
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"stockgate/gateway/extract"
	"stockgate/limiter"
	"stockgate/stockd/stock"
)

// The errors of Verify. After one, the client has no user and no buyer.
var (
	// ErrConflict means that the shop might take the request for someone else's.
	ErrConflict = errors.New("the request's credentials disagree")
	// ErrUnavailable means that the shop or the key server did not answer.
	ErrUnavailable = errors.New("the user cannot be verified just now")
	// ErrTooMany means that the address must wait for Client.RetryAfter before it
	// may be given a device to buy with, or show another unknown session.
	ErrTooMany = errors.New("too many new identities from this address")
)

const defaultGuestHolds = 10

// Shop answers session lookups.
type Shop interface {
	Ask(req *fasthttp.Request, resp *fasthttp.Response) error
}

// Deps are what a Resolver works with. Only session sources need Shop.
type Deps struct {
	Proxies Proxies
	Secret  []byte
	Limiter *limiter.Limiter
	Shop    Shop
	Log     *zap.Logger
}

// userSource is one way to name a user. The names that it returns may live in
// the Client's scratch space, and are empty for nobody.
type userSource interface {
	connect(ctx context.Context, deps Deps) error
	// claimed does no cryptography, no I/O and no allocation.
	claimed(req *extract.Request, c *Client) (user []byte, known bool)
	verify(req *extract.Request, c *Client) (user []byte, err error)
	// recall is verify without its costly part: it knows only credentials that it has checked.
	recall(req *extract.Request, c *Client) (user []byte)
}

// Resolver is safe for concurrent use.
type Resolver struct {
	proxies      Proxies
	users        []userSource
	guests       bool
	guestHolds   int64
	deviceHeader trustedHeader // empty when cookies name devices
	cookies      cookies
	trusted      []string // every header that only a trusted proxy may send
	stop         context.CancelFunc
}

// New returns a Resolver. It fetches any JWKS, but starts without one that is away.
func New(config Config, deps Deps) (*Resolver, error) {
	r, err := compile(config)
	if err != nil {
		return nil, err
	}
	var ctx context.Context
	ctx, r.stop = context.WithCancel(context.Background())
	for _, source := range r.users {
		if err := source.connect(ctx, deps); err != nil {
			r.Close()
			return nil, err
		}
	}
	r.proxies = deps.Proxies
	if r.deviceHeader == "" {
		r.cookies.connect(deps)
	}
	if len(r.trusted) > 0 && len(r.proxies) == 0 {
		deps.Log.Warn("identity headers count only from trusted_proxies, and there are none", zap.Strings("headers", r.trusted))
	}
	return r, nil
}

// Close ends the refreshing of keys. Requests in flight are not disturbed.
func (r *Resolver) Close() { r.stop() }

// Claimed fills c with who the request says it is from. For an honest request
// the Buyer is the one that Verify will find, unless Unnamed is set.
func (r *Resolver) Claimed(req *extract.Request, peer netip.Addr, c *Client) {
	c.IP, c.viaProxy = plain(peer), r.proxies.Contains(peer)
	if c.viaProxy {
		c.IP = r.proxies.ClientOf(&req.HTTP.Header, c.IP)
	}
	c.Address = appendAddress(c.Address[:0], c.IP)

	if r.deviceHeader == "" {
		c.setDevice(r.cookies.claimed(req, c))
	} else {
		id, _ := r.deviceHeader.claimed(req, c)
		c.setDevice(id)
	}

	c.User, c.Unnamed, c.NewDevice, c.RetryAfter = c.User[:0], false, "", 0
	for _, source := range r.users {
		user, known := source.claimed(req, c)
		if len(user) > 0 {
			c.User, c.Unnamed = append(c.User, user...), false
			break
		}
		c.Unnamed = c.Unnamed || !known
	}
	c.nameBuyer(r.guests)
}

// Verify follows Claimed, and leaves in c only what is true. Without needUser
// it spares the cost of finding the user, and leaves none.
func (r *Resolver) Verify(req *extract.Request, c *Client, needUser bool) error {
	if err := r.verifyClaims(req, c, needUser); err != nil || !r.owesDevice(c) {
		return err
	}
	return r.cookies.issue(req, c, needUser && r.guests && len(c.User) == 0)
}

// Enrol is Verify for a client who has solved a challenge. Unless it returns
// ErrTooMany, Device is the one that the client's next request will have.
func (r *Resolver) Enrol(req *extract.Request, c *Client) error {
	_ = r.verifyClaims(req, c, true) // Whoever is not a known user shares their address's allowance.
	if !r.owesDevice(c) {
		return nil
	}
	err := r.cookies.issueWithin(limiter.Check{Rule: r.cookies.earned, Key: c.UserKey()}, req, c)
	if err == nil {
		c.Device = append(c.Device[:0], c.issued...)
	}
	return err
}

// Recognize leaves in c only what is true, as Verify does, but is cheap enough
// to follow a refusal: it finds only a user who was verified a short while ago.
func (r *Resolver) Recognize(req *extract.Request, c *Client) {
	_ = r.verifyClaims(req, c, false) // Only the search for a user can fail.
	for _, source := range r.users {
		if c.User = append(c.User, source.recall(req, c)...); len(c.User) > 0 {
			break
		}
	}
	c.nameBuyer(r.guests)
}

// DeviceOf is the key of a verified client's device, which may have been issued
// just now. Without one it is empty, and owed says that the client could not
// be issued one, where otherwise a proxy has named none.
func (r *Resolver) DeviceOf(c *Client) (key []byte, owed bool) {
	switch {
	case c.hasDevice():
		return c.Device, false
	case c.NewDevice != "":
		return c.issued, false
	}
	return nil, r.owesDevice(c)
}

func (r *Resolver) owesDevice(c *Client) bool { return r.deviceHeader == "" && !c.hasDevice() }

func (r *Resolver) verifyClaims(req *extract.Request, c *Client, needUser bool) error {
	if r.deviceHeader == "" && c.hasDevice() {
		c.setDevice(r.cookies.verify(req, c))
	}
	c.User, c.Unnamed = c.User[:0], false
	if needUser {
		if err := r.verifyUser(req, c); err != nil {
			c.User = c.User[:0]
			c.nameBuyer(false)
			return err
		}
	}
	c.nameBuyer(r.guests)
	return nil
}

// verifyUser asks every source, since the shop may prefer any of them.
func (r *Resolver) verifyUser(req *extract.Request, c *Client) error {
	for _, source := range r.users {
		user, err := source.verify(req, c)
		switch {
		case err != nil:
			return err
		case len(c.User) == 0:
			c.User = append(c.User, user...)
		case len(user) > 0 && !bytes.Equal(user, c.User):
			return ErrConflict
		}
	}
	return nil
}

// Caps returns the limits that the ledger must put on c beside its own as a
// buyer. Devices cost nothing, so guests are also counted by address.
func (r *Resolver) Caps(c *Client) []stock.Cap {
	// A proxy that names devices and no addresses would have all its guests in one cap.
	if !c.guest || r.deviceHeader != "" && r.proxies.Contains(c.IP) {
		return nil
	}
	return []stock.Cap{{Key: addressPrefix + string(c.Address), Max: r.guestHolds, Unpaid: true}}
}

func (c *Client) tooMany(retryAfter time.Duration) error {
	c.RetryAfter = retryAfter
	return ErrTooMany
}
