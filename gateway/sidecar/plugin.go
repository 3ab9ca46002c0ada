package sidecar

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/valyala/fasthttp"

	"stockgate/gateway"
	"stockgate/gateway/extract"
	"stockgate/stockd/stock"
)

// ticket is the right to report on one purchase, with all that settling it
// takes. It is signed, so any gateway can take the report, and it never leaves
// the proxy.
type ticket struct {
	Purchase gateway.Purchase
	// Head is the client's request without its body, for a verifying lookup.
	Head []byte
}

// deadlineHeader is the Unix time after which a purchase must not be sent.
const deadlineHeader = "Stockgate-Deadline"

// maxReport is the most that a plugin sends of a body, with room for its head and the ticket.
const maxReport = extract.MaxBody + 128<<10

// decide judges a request for a plugin, which sends the body unless it is too large.
func (s *Sidecar) decide(ctx *fasthttp.RequestCtx, tooLarge bool) {
	defer restoreMethod(ctx, false)
	if !becomeDescribed(&ctx.Request) {
		s.refuse(ctx, undescribed)
		return
	}
	if refusal := s.refuseForged(&ctx.Request.Header, false); refusal != nil {
		s.refuse(ctx, refusal)
		return
	}
	if tooLarge {
		// A route that reads the body then refuses, as it does in proxy mode.
		ctx.Request.SetBodyStream(http.NoBody, extract.MaxBody+1)
	}
	if verdict := s.judge(ctx, gateway.Input{}); verdict.Action == gateway.Forward {
		payload, _ := json.Marshal(ticket{Purchase: verdict.Purchase, Head: ctx.Request.Header.Header()})
		ctx.Response.Header.Set(deadlineHeader, strconv.FormatInt(verdict.Purchase.Attempt.Deadline.Unix(), 10))
		ctx.Response.SetBodyRaw(s.tickets.Seal(nil, payload))
	}
}

// report takes a plugin's account of what became of a purchase: the ticket on
// a line of its own, then any answer of the shop's.
func (s *Sidecar) report(ctx *fasthttp.RequestCtx, what string) {
	body, err := readBody(&ctx.Request, maxReport)
	if err != nil {
		s.gateway.Refuse(ctx, stock.Refuse(stock.TooLarge, "%v", err))
		return
	}
	sealed, answer, _ := bytes.Cut(body, []byte("\n"))
	var t ticket
	if payload, signed := s.tickets.Open(nil, sealed); !signed || json.Unmarshal(payload, &t) != nil {
		s.gateway.Refuse(ctx, stock.Refuse(gateway.Untrusted, "the ticket is not one that /decide gave; all gateways must share one secret"))
		return
	}
	if err := s.settle(&t, what, answer); err != nil {
		s.gateway.Refuse(ctx, stock.Refuse(stock.BadRequest, "%v", err))
		return
	}
	ctx.SetStatusCode(fasthttp.StatusNoContent)
}

// settle passes on no parser's error, which would quote headers, cookies and all.
func (s *Sidecar) settle(t *ticket, what string, text []byte) error {
	verdict, err := s.gateway.Resume(t.Purchase)
	if err != nil {
		return err
	}
	var request fasthttp.Request
	if request.Header.Read(readerOf(t.Head)) != nil {
		return errors.New("the ticket's request cannot be read")
	}
	switch what {
	case "/unsent":
		s.gateway.Unsent(verdict)
	case "/unanswered":
		s.gateway.Settle(verdict, &request, nil)
	case "/answered", "/cut":
		var answer fasthttp.Response
		if parseAnswer(&answer, text) != nil {
			return errors.New("the report is not an HTTP response")
		}
		if what == "/cut" {
			answer.SetBodyStream(http.NoBody, chunked) // No rule reads a stream.
		}
		s.gateway.Settle(verdict, &request, &answer)
	default:
		return errors.New("/report must be followed by /answered, /cut, /unanswered or /unsent")
	}
	return nil
}

func readBody(call *fasthttp.Request, limit int64) ([]byte, error) {
	if !call.IsBodyStream() {
		return call.Body(), nil
	}
	body, err := io.ReadAll(io.LimitReader(call.BodyStream(), limit+1))
	if err == nil && int64(len(body)) > limit {
		err = fmt.Errorf("the call's body may have %d bytes", limit)
	}
	return body, err
}
