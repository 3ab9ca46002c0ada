package lists

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"stockgate/lua"
)

const (
	// A change is sent within one interval, and fetched within another.
	redisInterval = 250 * time.Millisecond
	// pageSize keeps each script short.
	pageSize    = 200
	stampDigits = 16
)

var redisKeys = []string{"stockgate:lists:{all}:state", "stockgate:lists:{all}:records", "stockgate:lists:{all}:changes", "stockgate:lists:{all}:expiries"}

// InRedis returns lists that are shared by all the gateways on one Redis.
func InRedis(client redis.Scripter, log *zap.Logger) *Lists {
	return newLists(&redisStore{client: client, serial: "0"}, redisInterval, log)
}

type redisStore struct {
	client redis.Scripter
	// How far this gateway has read.
	epoch, serial string
}

func (s *redisStore) exchange(ctx context.Context, l *Lists) error {
	for {
		sent := l.toSend(pageSize)
		epoch, serial, received, err := s.trade(ctx, sent)
		if err != nil {
			return err
		}
		lost := epoch != s.epoch
		if lost {
			l.sendAgain()
		}
		l.exchanged(sent, received)
		s.epoch, s.serial = epoch, serial
		if !lost && len(sent) < pageSize && len(received) < pageSize {
			return nil
		}
	}
}

func (s *redisStore) trade(ctx context.Context, sent []*record) (epoch, serial string, received []*record, err error) {
	args := []any{rand.Text(), s.epoch, s.serial, pageSize}
	for _, r := range sent {
		text, err := json.Marshal(r)
		if err != nil {
			return "", "", nil, err
		}
		args = append(args, string(r.List)+" "+string(r.Subject), fmt.Sprintf("%0*d%s", stampDigits, r.Stamp, text), max(r.forgetAt().UnixMilli(), 0))
	}
	reply, err := lua.Lists.Run(ctx, s.client, redisKeys, args...).StringSlice()
	if err != nil {
		return "", "", nil, err
	}
	for _, text := range reply[2:] {
		r := new(record)
		if err := json.Unmarshal([]byte(text[stampDigits:]), r); err != nil {
			return "", "", nil, fmt.Errorf("read %s: %w", redisKeys[1], err)
		}
		received = append(received, r)
	}
	return reply[0], reply[1], received, nil
}

// sendAgain offers every record to a Redis that may have lost it.
func (l *Lists) sendAgain() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	maps.Copy(l.unsent, l.records)
}
