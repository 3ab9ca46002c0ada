package gateway

import (
	"net/http"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"stockgate/gateway/page"
	"stockgate/stockd/stock"
)

// nextStep is what a refused client can do about it.
type nextStep struct {
	url []byte
	// members are more JSON for the problem, each with a comma before it.
	members []byte
	// page is what a browser is shown in place of the plain refusal.
	page func(*call) ([]byte, error)
}

func (n *nextStep) reset() { n.url, n.members, n.page = n.url[:0], n.members[:0], nil }

// refuse writes a refusal: in the route's own words, as a page for a
// browser, or as problem+json.
func (c *call) refuse(refusal *stock.Refusal) { c.refuseAs(refusal, wordingOf(refusal.Code)) }

func (c *call) refuseAs(refusal *stock.Refusal, words *wording) {
	c.stayInLine(refusal)
	wait := max(refusal.RetryAfter, c.limited.RetryAfter)
	if words.status == http.StatusServiceUnavailable || words.status == http.StatusTooManyRequests {
		wait = max(wait, time.Second)
	}
	if wait > 0 {
		c.setHeader(fasthttp.HeaderRetryAfter, strconv.AppendInt(c.scratch[:0], int64(seconds(wait)), 10))
	}
	if c.limited.Rule != nil {
		c.describeLimit(wait)
	}

	if template := c.templateFor(refusal.Code); template != nil {
		body, err := c.render(template, refusal, words, seconds(wait))
		if err == nil {
			status := template.statusFor(words)
			if c.forwardAuth && status < http.StatusMultipleChoices {
				status = words.status // The shop's own wording must not read as "allow".
			}
			c.answer(status, template.contentType, words.audience)
			c.response.SetBodyRaw(body)
			return
		}
		c.deps.Log.Error("a refusal template failed", zap.String("route", c.route.name), zap.Error(err))
	}
	c.answer(words.status, "application/problem+json", words.audience)
	c.scratch = appendProblem(c.scratch[:0], refusal, words, &c.next)
	c.response.SetBody(c.scratch)
}

func (c *call) render(template *refusalTemplate, refusal *stock.Refusal, words *wording, retryAfter int) ([]byte, error) {
	if template == &refusalPage && c.next.page != nil {
		return c.next.page(c)
	}
	return template.render(refusal, words, retryAfter, string(c.next.url))
}

func (c *call) templateFor(code stock.Code) *refusalTemplate {
	for i := range c.route.refusals {
		if c.route.refusals[i].covers(code, len(c.next.url) > 0) {
			return &c.route.refusals[i]
		}
	}
	if page.Wanted(c.header()) {
		return &refusalPage
	}
	return nil
}

// appendProblem avoids reflection: in a storm, this is most of our work.
func appendProblem(body []byte, refusal *stock.Refusal, words *wording, next *nextStep) []byte {
	body = strconv.AppendInt(append(body, `{"status":`...), int64(words.status), 10)
	body = append(body, words.members...)
	if refusal.Detail != "" && !words.saysAll {
		body = gjson.AppendJSONString(append(body, `,"detail":`...), refusal.Detail)
	}
	if refusal.SKU != "" {
		body = gjson.AppendJSONString(append(body, `,"sku":`...), refusal.SKU)
	}
	if len(next.url) > 0 {
		body = gjson.AppendJSONString(append(body, `,"next":`...), string(next.url))
	}
	return append(append(body, next.members...), "}\n"...)
}

// describeLimit writes the IETF RateLimit headers for the limit that refused.
func (c *call) describeLimit(wait time.Duration) {
	for i := range c.route.limits {
		if l := &c.route.limits[i]; l.rule == c.limited.Rule {
			c.response.Header.SetCanonical([]byte("Ratelimit-Policy"), l.policy)
			c.setHeader("Ratelimit", strconv.AppendInt(append(c.scratch[:0], l.exhausted...), int64(seconds(wait)), 10))
		}
	}
}

// setHeader takes a name in canonical form, and a value built on c.scratch.
func (c *call) setHeader(name string, value []byte) {
	c.scratch = value
	c.response.Header.SetCanonical([]byte(name), value)
}

// answer starts a response of Stockgate's own, which no cache may store.
func (c *call) answer(status int, contentType string, readers audience) {
	c.response.SetStatusCode(status)
	c.response.Header.SetContentType(contentType)
	c.response.Header.SetCanonical([]byte(fasthttp.HeaderCacheControl), []byte("no-store"))
	c.rules.allowOrigin(c.header(), &c.response.Header, readers)
}
