package redispipe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
	"go.uber.org/zap"
)

// These only bound how long a dead connection is kept. Callers of a Pipe stop
// waiting much sooner, and a socket deadline cannot tell a silent Redis from a
// process that was too busy to read.
const (
	dialTimeout   = 2 * time.Second
	socketTimeout = 3 * time.Second
	// A resent script would take a second token from a limit.
	noRetries = -1
)

// Open returns a client for rawURL without waiting for the server. A URL with
// master_name is a Sentinel's, one with addr or cluster=true is a Cluster's,
// and rediss:// means TLS.
func Open(rawURL string, log *zap.Logger) (redis.UniversalClient, error) {
	connect, err := parse(rawURL)
	if err != nil {
		return nil, err
	}
	driverLog.to.Store(log)
	driverLog.install.Do(func() { redis.SetLogger(&driverLog) })
	return connect(), nil
}

// CheckURL reports what Open would find wrong with rawURL. It does no I/O.
func CheckURL(rawURL string) error {
	_, err := parse(rawURL)
	return err
}

type connector func() redis.UniversalClient

func parse(rawURL string) (connector, error) {
	u, err := url.Parse(rawURL)
	// The parsers' own messages would quote the password. An @ after the host
	// is the end of one that was not encoded.
	if err != nil || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, errors.New("is not a URL; write redis://[user:password@]host:6379, with the password percent-encoded")
	}
	query := u.Query()
	kind := single
	switch {
	case query.Has("master_name"):
		kind = sentinel
	case query.Has("addr"), query.Get("cluster") == "true":
		kind = cluster
		query.Del("cluster")
		u.RawQuery = query.Encode()
	}
	connect, err := kind(u.String())
	if err != nil {
		return nil, fmt.Errorf("%w; write redis://[user:password@]host:6379, or rediss:// for TLS", err)
	}
	return connect, nil
}

func single(rawURL string) (connector, error) {
	o, err := redis.ParseURL(rawURL)
	if err != nil {
		return nil, err
	}
	fillDefaults(&o.DialTimeout, &o.ReadTimeout, &o.MaxRetries, &o.DialerRetries)
	o.ContextTimeoutEnabled, o.DisableIdentity = true, true
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return func() redis.UniversalClient { return redis.NewClient(o) }, nil
}

func sentinel(rawURL string) (connector, error) {
	o, err := redis.ParseFailoverURL(rawURL)
	if err != nil {
		return nil, err
	}
	if o.RouteByLatency || o.RouteRandomly || o.ReplicaOnly {
		return nil, errors.New("route_by_latency, route_randomly and replica_only would send writes to a replica")
	}
	fillDefaults(&o.DialTimeout, &o.ReadTimeout, &o.MaxRetries, &o.DialerRetries)
	o.ContextTimeoutEnabled, o.DisableIdentity = true, true
	return func() redis.UniversalClient { return redis.NewFailoverClient(o) }, nil
}

func cluster(rawURL string) (connector, error) {
	o, err := redis.ParseClusterURL(rawURL)
	if err != nil {
		return nil, err
	}
	fillDefaults(&o.DialTimeout, &o.ReadTimeout, &o.MaxRetries, &o.DialerRetries)
	o.ContextTimeoutEnabled, o.DisableIdentity = true, true
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return func() redis.UniversalClient { return redis.NewClusterClient(o) }, nil
}

// fillDefaults sets what the URL left out. The write timeout follows the read timeout.
func fillDefaults(dial, read *time.Duration, retries, dialAttempts *int) {
	*dial = cmp.Or(*dial, dialTimeout)
	*read = cmp.Or(*read, socketTimeout)
	*retries = cmp.Or(*retries, noRetries)
	*dialAttempts = cmp.Or(*dialAttempts, 1)
}

// driverLog takes go-redis's messages, for which it has one global logger.
// They are debug output: a Pipe reports each outage once.
var driverLog zapPrinter

type zapPrinter struct {
	install sync.Once
	to      atomic.Pointer[zap.Logger]
}

func (p *zapPrinter) Printf(_ context.Context, format string, args ...any) {
	if log := p.to.Load(); log != nil {
		log.Sugar().Debugf(format, args...)
	}
}
