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

var cookieAttributes = "; Path=/; Max-Age=" + strconv.Itoa(int(cookieLife.Seconds())) + "; HttpOnly; SameSite=Lax"

// cookies issues and reads device cookies.
type cookies struct {
	rate    limiter.Limit
	signer  *sign.Signer
	limiter *limiter.Limiter
	// Each has its own allowance. A page's many requests often cannot keep the
	// cookie, being cacheable, and must not use up a guest's means to buy.
	toBrowse, toBuy *limiter.Rule
}

func (k *cookies) connect(deps Deps) {
	k.signer, k.limiter = sign.New(deps.Secret, "device"), deps.Limiter
	k.toBrowse, k.toBuy = k.limiter.Rule("identity:browse", k.rate), k.limiter.Rule("identity:buy", k.rate)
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
	rule, now := k.toBrowse, time.Now()
	if toBuy {
		rule = k.toBuy
	}
	verdict := k.limiter.Allow(now, []limiter.Check{{Rule: rule, Key: c.Address}})
	if !verdict.Allowed {
		if toBuy {
			return c.tooMany(verdict.RetryAfter)
		}
		return nil
	}
	id := rand.Text()[:idBytes]
	c.NewDevice = CookieName + "=" + k.seal(id, now.Add(cookieLife)) + cookieAttributes
	if isHTTPS(req.HTTP, c) {
		c.NewDevice += "; Secure"
	}
	if toBuy {
		c.guest, c.buyer = true, append(append(c.buyer[:0], devicePrefix...), id...)
	}
	return nil
}

func (k *cookies) seal(id string, expires time.Time) string {
	return string(k.signer.Seal(nil, binary.BigEndian.AppendUint32([]byte(id), uint32(expires.Unix()))))
}

func isHTTPS(req *fasthttp.Request, c *Client) bool {
	return string(req.URI().Scheme()) == "https" || c.viaProxy && string(req.Header.Peek(fasthttp.HeaderXForwardedProto)) == "https"
}
