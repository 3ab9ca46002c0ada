package outbox

import (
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

func (s *stream) send(ctx context.Context, batch []stock.Delivery) []error {
	outcomes := make([]error, len(batch))
	added := make([]*redis.StringCmd, len(batch))
	pipe := s.client.Pipeline()
	for i, delivery := range batch {
		event := delivery.Event
		body, err := json.Marshal(event)
		if err != nil {
			outcomes[i] = err
			continue
		}
		added[i] = pipe.XAdd(ctx, &redis.XAddArgs{Stream: s.key, Values: []any{"id", event.ID, "type", string(event.Type), "event", body}})
	}
	_, failure := pipe.Exec(context.WithoutCancel(ctx))
	for i, command := range added {
		// Only an entry's id proves that it was added.
		if command != nil && command.Val() == "" {
			outcomes[i] = failure
		}
	}
	return outcomes
}
