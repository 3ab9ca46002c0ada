package redispipe

import (
	"context"

	"github.com/redis/go-redis/v9"
)

var _ redis.Scripter = (*Pipe)(nil)

// Eval runs a script given by its source.
func (p *Pipe) Eval(ctx context.Context, script string, keys []string, args ...any) *redis.Cmd {
	return p.eval(ctx, "eval", script, keys, args)
}

// EvalSha runs a script given by its digest.
func (p *Pipe) EvalSha(ctx context.Context, sha1 string, keys []string, args ...any) *redis.Cmd {
	return p.eval(ctx, "evalsha", sha1, keys, args)
}

// EvalRO is Eval for a script that only reads.
func (p *Pipe) EvalRO(ctx context.Context, script string, keys []string, args ...any) *redis.Cmd {
	return p.eval(ctx, "eval_ro", script, keys, args)
}

// EvalShaRO is EvalSha for a script that only reads.
func (p *Pipe) EvalShaRO(ctx context.Context, sha1 string, keys []string, args ...any) *redis.Cmd {
	return p.eval(ctx, "evalsha_ro", sha1, keys, args)
}

// ScriptExists goes straight to the client, which asks every shard.
func (p *Pipe) ScriptExists(ctx context.Context, hashes ...string) *redis.BoolSliceCmd {
	return p.client.ScriptExists(ctx, hashes...)
}

// ScriptLoad goes straight to the client, which loads every shard.
func (p *Pipe) ScriptLoad(ctx context.Context, script string) *redis.StringCmd {
	return p.client.ScriptLoad(ctx, script)
}

// Del removes keys, which on a Cluster must share a slot.
func (p *Pipe) Del(ctx context.Context, keys ...string) *redis.IntCmd {
	cmd := redis.NewIntCmd(ctx, appendKeys([]any{"del"}, keys)...)
	if err := p.do(ctx, cmd); err != nil {
		return redis.NewIntResult(0, err)
	}
	return cmd
}

func (p *Pipe) eval(ctx context.Context, name, script string, keys []string, args []any) *redis.Cmd {
	words := append(make([]any, 0, 3+len(keys)+len(args)), name, script, len(keys))
	cmd := redis.NewCmd(ctx, append(appendKeys(words, keys), args...)...)
	if err := p.do(ctx, cmd); err != nil {
		return redis.NewCmdResult(nil, err)
	}
	return cmd
}

func appendKeys(words []any, keys []string) []any {
	for _, key := range keys {
		words = append(words, key)
	}
	return words
}
