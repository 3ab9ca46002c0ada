package identity

import (
	"crypto/rand"
	"encoding/binary"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"stockgate/gateway/extract"
	"stockgate/internal/sign"
	"stockgate/limiter"
)

// CookieName is the name of the device cookie.
const CookieName = "stockgate_device"

const (
	defaultIssueRate = "60/m"
	cookieLife       = 30 * 24 * time.Hour
	// A cookie's payload is 100 random bits as text, then its expiry in Unix seconds.
	idBytes, expiryBytes = 20, 4
)

// cookies issues and reads device cookies.
type cookies struct {
	rate    limiter.Limit
	signer  *sign.Signer
	limiter *limiter.Limiter
	// Each has its own allowance. A page's many requests often cannot keep the
	// cookie, being cacheable, and must not use up a guest's means to buy.
	// Only solved challenges can use up the third.
	toBrowse, toBuy, earned *limiter.Rule
}

func (k *cookies) connect(deps Deps) {
	k.signer, k.limiter = sign.New(deps.Secret, "device"), deps.Limiter
	k.toBrowse, k.toBuy = k.limiter.Rule("identity:browse", k.rate), k.limiter.Rule("identity:buy", k.rate)
	k.earned = k.limiter.Rule("identity:earned", k.rate)
}

// claimed returns the id in the request's cookie, in c's scratch space.
func (k *cookies) claimed(req *extract.Request, c *Client) []byte {
	c.scratch, _ = sign.Unverified(c.scratch[:0], req.Cookie(CookieName))
	return liveID(c.scratch)
}

// verify is claimed with the signature checked.
func (k *cookies) verify(req *extract.Request, c *Client) []byte {
	c.scratch, _ = k.signer.Open(c.scratch[:0], req.Cookie(CookieName))
	return liveID(c.scratch)
}

func liveID(payload []byte) []byte {
	if len(payload) != idBytes+expiryBytes || int64(binary.BigEndian.Uint32(payload[idBytes:])) <= time.Now().Unix() {
		return nil
	}
	return payload[:idBytes]
}

// issue gives c a device, which is also its buyer if it has come to buy.
func (k *cookies) issue(req *extract.Request, c *Client, toBuy bool) error {
	if !toBuy {
		_ = k.issueWithin(limiter.Check{Rule: k.toBrowse, Key: c.Address}, req, c) // It can browse without one.
		return nil
	}
	err := k.issueWithin(limiter.Check{Rule: k.toBuy, Key: c.Address}, req, c)
	if err == nil {
		c.guest, c.buyer = true, append(c.buyer[:0], c.issued...)
	}
	return err
}

func (k *cookies) issueWithin(allowance limiter.Check, req *extract.Request, c *Client) error {
	now := time.Now()
	if verdict := k.limiter.Allow(now, []limiter.Check{allowance}); !verdict.Allowed {
		return c.tooMany(verdict.RetryAfter)
	}
	id := rand.Text()[:idBytes]
	c.issued = append(append(c.issued[:0], devicePrefix...), id...)
	c.NewDevice = c.SetCookie(req.HTTP, CookieName, k.seal(id, now.Add(cookieLife)), cookieLife)
	return nil
}

// SetCookie returns the Set-Cookie value for a cookie of Stockgate's own.
func (c *Client) SetCookie(req *fasthttp.Request, name, value string, life time.Duration) string {
	cookie := name + "=" + value + "; Path=/; Max-Age=" + strconv.Itoa(int(life.Seconds())) + "; HttpOnly; SameSite=Lax"
	if isHTTPS(req, c) {
		cookie += "; Secure"
	}
	return cookie
}

func (k *cookies) seal(id string, expires time.Time) string {
	return string(k.signer.Seal(nil, binary.BigEndian.AppendUint32([]byte(id), uint32(expires.Unix()))))
}

func isHTTPS(req *fasthttp.Request, c *Client) bool {
	return string(req.URI().Scheme()) == "https" || c.viaProxy && string(req.Header.Peek(fasthttp.HeaderXForwardedProto)) == "https"
}
