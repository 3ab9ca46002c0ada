package sidecar

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/valyala/fasthttp"

	"stockgate/gateway"
	"stockgate/stockd/stock"
)

const maxQuestion = 4 << 10

type limitQuestion struct {
	Limit string `json:"limit"`
	Key   string `json:"key"`
	Cost  int    `json:"cost"`
}

type limitAnswer struct {
	Allowed    bool    `json:"allowed"`
	Remaining  int     `json:"remaining"`
	RetryAfter float64 `json:"retry_after"` // seconds
}

// limit answers 200 for a "no" too, so that it is never confused with a failure.
func (s *Sidecar) limit(ctx *fasthttp.RequestCtx) {
	if !ctx.IsPost() {
		ctx.Response.Header.Set(fasthttp.HeaderAllow, fasthttp.MethodPost)
		s.gateway.Refuse(ctx, &stock.Refusal{Code: gateway.MethodNotAllowed})
		return
	}
	question := limitQuestion{Cost: 1}
	body, err := readBody(&ctx.Request, maxQuestion)
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&question)
	}
	if err != nil {
		s.gateway.Refuse(ctx, stock.Refuse(stock.BadRequest, `%v; send {"limit": "name", "key": "whose", "cost": 1}`, err))
		return
	}
	verdict, refusal := s.gateway.Limit(question.Limit, []byte(question.Key), question.Cost)
	if refusal != nil {
		s.gateway.Refuse(ctx, refusal)
		return
	}
	// Rounded up, so that a caller who waits as told is not too early.
	milliseconds := (verdict.RetryAfter + time.Millisecond - 1).Milliseconds()
	answer, _ := json.Marshal(limitAnswer{Allowed: verdict.Allowed, Remaining: verdict.Remaining, RetryAfter: float64(milliseconds) / 1000})
	ctx.SetContentType("application/json")
	ctx.Response.SetBodyRaw(answer)
}
