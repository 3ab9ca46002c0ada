package shops

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"stockgate/bench/rig"
)

// buyerHeader is on the tests' own requests, and on none of Stockgate's.
const buyerHeader = "X-Test-Buyer"

// exchange is one request to the shop, with what the tests need of its answer.
type exchange struct {
	Buyer   string   `json:"buyer,omitempty"`
	Request string   `json:"request"`
	Session string   `json:"session,omitempty"`
	Status  int      `json:"status"`
	Headers []string `json:"headers,omitempty"`
	Answer  string   `json:"answer"`
}

func (e exchange) asks(other exchange) bool {
	return e.Buyer == other.Buyer && e.Request == other.Request && e.Session == other.Session
}

func (e exchange) isPoll() bool { return e.Buyer == "" && strings.Contains(e.Request, " /admin") }

// tap stands between the gateways and a shop. It passes requests to a real one
// and records them, or answers from a recording. It can also delay and garble.
type tap struct {
	URL  string
	shop string // empty when playing back

	mu sync.Mutex
	t  *testing.T
	// tape has this scenario's exchanges. played is the place after the last
	// buyer's request that has been played back.
	tape   []exchange
	played int
	// polls are recorded only where they matter, since their timing is chance.
	keepPolls bool
	// intercept sees each request first. It may wait, or call send and change the answer.
	intercept func(request exchange, send func() exchange) exchange
}

func newTap(t *testing.T, shop string) *tap {
	p := &tap{shop: shop, t: t}
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

func (p *tap) with(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (p *tap) setIntercept(intercept func(request exchange, send func() exchange) exchange) {
	p.with(func() { p.intercept = intercept })
}

// volatile is what differs from run to run: device cookies, and a poll's time.
var volatile = regexp.MustCompile(`stockgate_device=[^;]*;? ?|\d{4}-\d\d-\d\dT[\d:.%A]+Z`)

func (p *tap) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	request := exchange{
		Buyer:   r.Header.Get(buyerHeader),
		Request: volatile.ReplaceAllString(strings.TrimSpace(r.Method+" "+r.RequestURI+" "+string(body)), ""),
	}
	if !strings.HasPrefix(r.RequestURI, "/admin") {
		request.Session = strings.Trim(r.Header.Get("Authorization")+" "+volatile.ReplaceAllString(r.Header.Get("Cookie"), ""), "; ")
	}
	send := func() exchange {
		if p.shop == "" {
			return p.playBack(request)
		}
		return p.record(request, r, string(body))
	}
	intercept := func(_ exchange, send func() exchange) exchange { return send() }
	p.with(func() {
		if p.intercept != nil && !request.isPoll() {
			intercept = p.intercept
		}
	})
	answered := intercept(request, send)
	for _, header := range answered.Headers {
		name, value, _ := strings.Cut(header, ": ")
		w.Header().Add(name, value)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(answered.Status)
	_, _ = io.WriteString(w, answered.Answer)
}

func (p *tap) record(e exchange, r *http.Request, body string) exchange {
	var headers []string
	for name, values := range r.Header {
		if name != "Content-Length" && name != "Accept-Encoding" {
			headers = append(headers, name+": "+values[0])
		}
	}
	answer := rig.Send(r.Method, p.shop+r.RequestURI, body, headers...)
	e.Status, e.Answer = cmp.Or(answer.Status, http.StatusBadGateway), strings.TrimSpace(string(answer.Body))
	if token := answer.Header.Get(vendureToken); token != "" && e.Buyer != "" && e.Session != "Bearer "+token {
		e.Headers = append(e.Headers, vendureToken+": "+token)
		for _, cookie := range answer.Header.Values("Set-Cookie") {
			pair, _, _ := strings.Cut(cookie, ";")
			e.Headers = append(e.Headers, "Set-Cookie: "+pair)
		}
	}
	p.with(func() {
		earlier, asked := lastLike(p.tape, e)
		if e.Buyer != "" || (!asked || earlier.Answer != e.Answer) && (p.keepPolls || !e.isPoll()) {
			p.tape = append(p.tape, e)
		}
	})
	return e
}

func lastLike(tape []exchange, request exchange) (exchange, bool) {
	for _, e := range slices.Backward(tape) {
		if e.asks(request) {
			return e, true
		}
	}
	return exchange{}, false
}

// playBack takes buyers' requests in their recorded order only. A lookup gets
// what the shop last said to it before the next of those.
func (p *tap) playBack(request exchange) exchange {
	p.mu.Lock()
	defer p.mu.Unlock()
	next := p.nextBuyer()
	if request.Buyer != "" && next < len(p.tape) && p.tape[next].asks(request) {
		p.played = next + 1
		return p.tape[next]
	}
	if answer, found := lastLike(p.tape[:next], request); found && request.Buyer == "" {
		return answer
	}
	if !request.isPoll() {
		p.t.Errorf("the real shop did not get this request here: %+v\nIf it should, record again with `make test-shops ARGS=-record`.", request)
	}
	return exchange{Status: http.StatusServiceUnavailable}
}

func (p *tap) nextBuyer() int {
	next := p.played
	for next < len(p.tape) && p.tape[next].Buyer == "" {
		next++
	}
	return next
}
