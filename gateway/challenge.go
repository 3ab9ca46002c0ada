package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/valyala/fasthttp"

	"stockgate/gateway/challenge"
	"stockgate/gateway/page"
	"stockgate/stockd/stock"
)

const (
	challengePath    = OwnPrefix + "challenge"
	maxSolutionBytes = 2 << 10
)

// The values of a route's challenge key.
const (
	challengeAlways     = "always"
	challengeSuspicious = "suspicious"
)

// checkPass refuses a client who must solve the route's challenge first.
func (c *call) checkPass() *stock.Refusal {
	if c.route.challenge == "" || c.allowed || c.route.challenge == challengeSuspicious && !c.suspicious() {
		return nil
	}
	return c.requirePass()
}

// requirePass takes a pass at its word until the client is verified.
func (c *call) requirePass() *stock.Refusal {
	if pass := c.request.Cookie(challenge.CookieName); c.verified {
		c.scratch = c.examiner.Open(c.scratch, pass)
	} else {
		c.scratch = challenge.Claimed(c.scratch, pass)
	}
	if challenge.Payload(c.scratch).Admits(c.client.Device, c.now) {
		return nil
	}
	return c.demandChallenge()
}

func (c *call) demandChallenge() *stock.Refusal {
	// Arriving late, a new device would replace the one that another tab's pass is for.
	c.client.NewDevice = ""
	c.next.url, c.next.page = append(c.next.url[:0], challengePath...), (*call).challengePage
	return refusalOf(ChallengeRequired)
}

func (c *call) challengePage() ([]byte, error) {
	return challenge.Page(page.Frame{Language: page.LanguageOf(c.header()), Resume: page.Repeat(&c.request)}, challengePath)
}

// serveChallenge hands out puzzles and takes their solutions.
func (c *call) serveChallenge() *stock.Refusal {
	switch header := c.header(); {
	case c.explaining:
		return nil
	case header.IsPost():
		return c.takeSolution()
	case !header.IsGet():
		c.response.Header.Set(fasthttp.HeaderAllow, "GET, POST")
		return refusalOf(MethodNotAllowed)
	case page.Wanted(header):
		body, err := challenge.Page(page.Frame{Language: page.LanguageOf(header), Resume: page.Return(&c.request)}, challengePath)
		return c.serveBody(page.ContentType, body, err)
	}
	puzzle, err := c.examiner.Set(c.rules.config.Bots.Challenge, c.now)
	body, _ := json.Marshal(puzzle)
	return c.serveBody("application/json", body, err)
}

func (c *call) serveBody(contentType string, body []byte, err error) *stock.Refusal {
	if err != nil {
		return stock.Refuse(stock.Unavailable, "%v", err)
	}
	c.answer(fasthttp.StatusOK, contentType, personal)
	c.response.SetBodyRaw(body)
	return nil
}

// takeSolution gives a pass for the client's device, and a device if it has none.
func (c *call) takeSolution() *stock.Refusal {
	// Another site's form could otherwise replace a buyer's device.
	if !bytes.HasPrefix(c.header().ContentType(), []byte("application/json")) {
		return stock.Refuse(stock.BadRequest, "send the solution with Content-Type: application/json")
	}
	body, err := c.request.Body()
	if err != nil {
		return unreadable(err)
	}
	if len(body) > maxSolutionBytes {
		return stock.Refuse(stock.TooLarge, "a solution can have %d bytes at most", maxSolutionBytes)
	}
	var solution challenge.Solution
	if json.Unmarshal(body, &solution) != nil {
		return stock.Refuse(stock.BadRequest, `a solution is the challenge's JSON with its "number" added`)
	}
	if err := c.examiner.Redeem(context.Background(), solution); err != nil {
		return stock.Refuse(c.demandChallenge().Code, "%v", err)
	}

	c.rules.identity.Claimed(&c.request, c.peer, &c.client)
	if err := c.rules.identity.Enrol(&c.request, &c.client); err != nil {
		return &stock.Refusal{Code: RateLimited, Detail: err.Error(), RetryAfter: c.client.RetryAfter}
	}
	c.verified = true
	life := c.rules.config.Bots.Challenge.PassLife()
	expires := c.now.Add(life)
	pass := c.examiner.Pass(c.client.Device, expires)
	c.response.Header.Add(fasthttp.HeaderSetCookie, c.client.SetCookie(c.request.HTTP, challenge.CookieName, pass, life))
	return c.serveBody("application/json", fmt.Appendf(nil, `{"expires_at":%q}`, expires.UTC().Format(time.RFC3339)), nil)
}
