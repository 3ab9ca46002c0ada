package settle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"stockgate/gateway/outcome"
	"stockgate/gateway/proxy"
	"stockgate/internal/setting"
)

// shop is the shop's API, as the poll's config describes it.
type shop struct {
	upstream       proxy.Config
	every, history time.Duration
	mapping        *mapping
	changes        *feed // each of the calls may be missing
	lookups        []*lookup
	cancel, login  *call
	tokenAt        outcome.Field

	// proxy is the poll's own, so that it takes no place from a buyer.
	proxy   *proxy.Proxy
	session session
}

// session is the outcome of the last login.
type session struct {
	sync.Mutex
	token string
	err   error
	at    time.Time
}

func compileShop(from PollConfig, upstream proxy.Config) (*shop, error) {
	s := &shop{upstream: from.Upstream, every: cmp.Or(from.Every, defaultEvery), history: cmp.Or(from.History, defaultHistory)}
	if s.upstream.Empty() {
		s.upstream = upstream
	}
	switch {
	case s.upstream.Empty():
		return nil, errors.New("has no shop to ask; add upstream: http://127.0.0.1:3000, here or at the top")
	case s.every < 10*time.Millisecond:
		return nil, setting.Errorf("every", "%v is too short; write 10ms or more, like 5s", s.every)
	case from.Grace < 0 || s.history < 0:
		return nil, errors.New("grace and history cannot be negative; write durations like 30s and 24h")
	case from.Changes == nil && len(from.Lookup) == 0:
		return nil, errors.New("asks the shop nothing; add changes, lookup or both")
	case from.Cancel != nil && len(from.Lookup) == 0:
		return nil, setting.Errorf("cancel", "needs a lookup, to see that the order is still unpaid just before it is cancelled")
	}
	var err error
	if s.mapping, err = compileMapping(from.Order); err != nil {
		return nil, setting.Under("order", err)
	}
	return s, cmp.Or(setting.Under("upstream", s.upstream.Validate()), s.compileCalls(from), s.compileLogin(from))
}

func (s *shop) compileCalls(from PollConfig) (err error) {
	if from.Changes != nil {
		if s.changes, err = compileFeed(*from.Changes, from.Headers); err != nil {
			return setting.Under("changes", err)
		}
	}
	for i, config := range from.Lookup {
		l, err := compileLookup(config, from.Headers)
		if err != nil {
			return setting.At("lookup", i, err)
		}
		s.lookups = append(s.lookups, l)
	}
	if from.Cancel == nil {
		return nil
	}
	names := []string{"order", "cart", "reservation", "ref"}
	if s.cancel, err = compileCall(*from.Cancel, from.Headers, names...); err != nil {
		return setting.Under("cancel", err)
	}
	if len(s.cancel.needs) == 0 || s.cancel.uses("ref") && !s.mapping.ref.set {
		return setting.Errorf("cancel", "must name its order by {order}, {cart} or {reservation}, or by {ref} when order.ref is set")
	}
	return nil
}

func (s *shop) compileLogin(from PollConfig) (err error) {
	carried := slices.ContainsFunc(slices.Collect(maps.Values(from.Headers)), func(value string) bool { return strings.Contains(value, "{token}") })
	if carried != (from.Login != nil) {
		return errors.New(`login and a header with {token} go together, as in headers: {Authorization: "Bearer {token}"}`)
	}
	if from.Login == nil {
		return nil
	}
	if s.login, err = compileCall(from.Login.CallConfig, from.Headers); err != nil {
		return setting.Under("login", err)
	}
	s.tokenAt, err = outcome.ParseField(from.Login.Token)
	return setting.Under("login.token", err)
}

// reply is an answer of the shop's, and when it was asked for.
type reply struct {
	*outcome.Answer
	response *fasthttp.Response
	askedAt  time.Time
}

// complains reports whether the body has errors, as GraphQL's has under a 200.
func (r reply) complains() bool {
	doc, _ := r.JSON()
	return len(doc.Get("errors").Array()) > 0
}

func (r reply) denied() bool {
	return r.response.StatusCode() == fasthttp.StatusUnauthorized || r.response.StatusCode() == fasthttp.StatusForbidden || r.complains()
}

// failure never quotes the body, which may hold a buyer's details.
func (r reply) failure() error {
	if code := r.response.StatusCode(); code/100 != 2 {
		return fmt.Errorf("the shop answered %d", code)
	}
	if r.complains() {
		return errors.New("the shop's answer lists errors")
	}
	return nil
}

// ask makes a call, and once more after a new login if the shop denies it.
func (s *shop) ask(ctx context.Context, c *call, given values) (reply, error) {
	token, err := s.token(ctx, "")
	if err != nil {
		return reply{}, err
	}
	answer, err := s.send(ctx, c, given, token)
	if err != nil || s.login == nil || !answer.denied() {
		return answer, err
	}
	fresh, err := s.token(ctx, token)
	if err != nil || fresh == token {
		return answer, err
	}
	return s.send(ctx, c, given, fresh)
}

func (s *shop) send(ctx context.Context, c *call, given values, token string) (reply, error) {
	if err := ctx.Err(); err != nil {
		return reply{}, err
	}
	answer := reply{response: new(fasthttp.Response), askedAt: time.Now()}
	answer.Answer = outcome.Read(answer.response)
	// The proxy ends the call by its own timeout; a stop does not wait for that.
	done := make(chan error, 1)
	go func() {
		var request fasthttp.Request
		c.build(&request, given, token)
		done <- s.proxy.Ask(&request, answer.response)
	}()
	select {
	case err := <-done:
		return answer, err
	case <-ctx.Done():
		return reply{}, ctx.Err()
	}
}

// token logs in when it has none but the denied one, and at most once a round,
// so that a wrong password does not lock the account.
func (s *shop) token(ctx context.Context, denied string) (string, error) {
	if s.login == nil {
		return "", nil
	}
	s.session.Lock()
	defer s.session.Unlock()
	if (s.session.token == "" || s.session.token == denied) && time.Since(s.session.at) >= s.every {
		s.session.token, s.session.err = s.logIn(ctx)
		s.session.at = time.Now()
	}
	return s.session.token, s.session.err
}

func (s *shop) logIn(ctx context.Context) (string, error) {
	answer, err := s.send(ctx, s.login, nil, "")
	if err == nil {
		err = answer.failure()
	}
	if err != nil {
		return "", fmt.Errorf("login: %w", err)
	}
	token := s.tokenAt.Value(answer.Answer)
	if token == "" {
		return "", errors.New("login: the answer has nothing where `token` says")
	}
	return token, nil
}
