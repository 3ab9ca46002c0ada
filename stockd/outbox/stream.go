package outbox

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/redis/go-redis/v9"

	"stockgate/stockd/stock"
)

// stream appends events to a Redis Stream. It never trims: only the reader
// knows which entries it is done with.
type stream struct {
	client redis.UniversalClient
	key    string
}

func (s *stream) send(ctx context.Context, batch []stock.Delivery, report chan<- outcome) {
	added := make([]*redis.StringCmd, len(batch))
	pipe := s.client.Pipeline()
	for i, delivery := range batch {
		event := delivery.Event
		body, _ := json.Marshal(event) // It was read from JSON.
		added[i] = pipe.XAdd(ctx, &redis.XAddArgs{Stream: s.key, Values: []any{"id", event.ID, "type", string(event.Type), "event", body}})
	}
	_, failure := pipe.Exec(context.WithoutCancel(ctx))
	for i, delivery := range batch {
		// Only an entry's id proves that it was added.
		if added[i].Val() == "" {
			report <- outcome{delivery, cmp.Or(added[i].Err(), failure)}
		} else {
			report <- outcome{delivery, nil}
		}
	}
}

func (*stream) wait() {}
