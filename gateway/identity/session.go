package identity

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/singleflight"

	"stockgate/gateway/extract"
	"stockgate/internal/setting"
	"stockgate/limiter"
)

const (
	defaultSessionLife = time.Minute
	defaultMissRate    = "120/m"
	cachedSessions     = 200_000
	cachedMisses       = 50_000
	// missLife is short because some shops keep the session when its owner signs in.
	missLife    = 5 * time.Second
	suspectLife = time.Minute

	maxLookups        = 16 // at the shop at once
	maxWaitingLookups = 4096
	maxLookupWait     = 5 * time.Second
)

// lookupsPerUser bounds the spellings of one real session that are looked up.
var lookupsPerUser = limiter.Limit{Rate: 30, Period: time.Minute, Burst: 30}

// sessions names users by asking the shop.
//
// Real buyers behind one address may be many, so lookups are free at first and
// charged afterwards: a miss to the address, a hit to its user. An address that
// overdraws either becomes a suspect, and pays before each lookup.
type sessions struct {
	lookup   *lookup
	life     time.Duration
	missRate limiter.Limit

	shop           Shop
	limiter        *limiter.Limiter
	misses, hits   *limiter.Rule
	log            *zap.Logger
	users          cache[[]byte]
	nobodies       cache[struct{}] // apart, so that made-up sessions cannot push real ones out
	suspects       cache[struct{}]
	flights        singleflight.Group
	slots          chan struct{}
	waitingLookups atomic.Int32
}

// finding is the result of one lookup, shared by all who wait for it.
type finding struct {
	user       []byte
	retryAfter time.Duration // positive when the address may not ask now
}

func newSessions(config SessionConfig) (*sessions, error) {
	lookup, err := newLookup(config)
	if err != nil {
		return nil, err
	}
	if config.Cache < 0 {
		return nil, setting.Errorf("cache", "must not be negative (got %s); leave it out for one minute", config.Cache)
	}
	missRate, err := limiter.ParseRate(cmp.Or(config.Misses, defaultMissRate))
	if err != nil {
		return nil, setting.Under("misses", err)
	}
	return &sessions{lookup: lookup, life: cmp.Or(config.Cache, defaultSessionLife), missRate: missRate}, nil
}

func (s *sessions) connect(_ context.Context, deps Deps) error {
	if deps.Shop == nil {
		return errors.New("a session is looked up at the shop; set upstream")
	}
	s.shop, s.limiter, s.log = deps.Shop, deps.Limiter, deps.Log
	s.misses, s.hits = s.limiter.Rule("identity:misses", s.missRate), s.limiter.Rule("identity:hits", lookupsPerUser)
	s.users, s.nobodies, s.suspects = newCache[[]byte](cachedSessions), newCache[struct{}](cachedMisses), newCache[struct{}](cachedMisses)
	s.slots = make(chan struct{}, maxLookups)
	return nil
}

func (s *sessions) claimed(req *extract.Request, c *Client) (user []byte, known bool) {
	credential, _ := s.lookup.credential(req, c)
	if credential == nil {
		return nil, true
	}
	if e, found := s.users.peek(credential); found {
		return e.value, true
	}
	_, known = s.nobodies.peek(credential)
	return nil, known
}

func (s *sessions) verify(req *extract.Request, c *Client) ([]byte, error) {
	credential, err := s.lookup.credential(req, c)
	if credential == nil {
		return nil, err
	}
	if user, known := s.cached(credential); known {
		return user, nil
	}
	digest := sha256.Sum256(credential)
	shared, err, _ := s.flights.Do(string(digest[:]), func() (any, error) { return s.find(credential, c.Address) })
	found, _ := shared.(finding)
	if found.retryAfter > 0 {
		return nil, c.tooMany(found.retryAfter)
	}
	return found.user, err
}

func (s *sessions) recall(req *extract.Request, c *Client) []byte {
	credential, _ := s.lookup.credential(req, c)
	user, _ := s.users.get(credential)
	return user
}

func (s *sessions) cached(credential []byte) (user []byte, known bool) {
	if user, known = s.users.get(credential); !known {
		_, known = s.nobodies.get(credential)
	}
	return user, known
}

func (s *sessions) find(credential, address []byte) (finding, error) {
	// Another flight may have landed since the caller looked.
	if user, known := s.cached(credential); known {
		return finding{user: user}, nil
	}
	miss := []limiter.Check{{Rule: s.misses, Key: address}}
	if verdict, refused := s.limiter.Refused(time.Now(), miss); refused {
		return finding{retryAfter: verdict.RetryAfter}, nil
	}
	if !s.takeSlot() {
		return finding{}, ErrUnavailable
	}
	// The slot is kept until the charge is made, so the next in line sees it.
	defer func() { <-s.slots }()

	_, suspect := s.suspects.peek(address)
	if suspect {
		if verdict := s.charge(miss, address); !verdict.Allowed {
			return finding{retryAfter: verdict.RetryAfter}, nil
		}
	}
	name, err := s.lookup.ask(s.shop, credential)
	user := []byte(name)
	switch {
	case name != "":
		s.users.put(credential, user, s.life)
		s.charge([]limiter.Check{{Rule: s.hits, Key: user}}, address)
		return finding{user: user}, nil
	case !suspect:
		s.charge(miss, address) // also a failure: a made-up session may be what broke the shop
	}
	if err != nil {
		s.log.Warn("cannot look up a session at the shop", zap.Error(err))
		return finding{}, ErrUnavailable
	}
	s.nobodies.put(credential, struct{}{}, missLife)
	return finding{}, nil
}

func (s *sessions) charge(checks []limiter.Check, address []byte) limiter.Verdict {
	verdict := s.limiter.Allow(time.Now(), checks)
	if verdict.Remaining == 0 {
		s.suspects.put(address, struct{}{}, suspectLife)
	}
	return verdict
}

func (s *sessions) takeSlot() bool {
	defer s.waitingLookups.Add(-1)
	if s.waitingLookups.Add(1) > maxWaitingLookups {
		return false
	}
	select {
	case s.slots <- struct{}{}:
		return true
	case <-time.After(maxLookupWait):
		return false
	}
}
