package sidecar

import (
	"bufio"
	"bytes"
	"encoding/base64"

	"github.com/valyala/fasthttp"

	"stockgate/gateway"
	"stockgate/stockd/stock"
)

const (
	// nextHeader names the call that has the client's answer.
	nextHeader   = "Stockgate-Next"
	answerHeader = "Stockgate-Answer"
	// maxPacked leaves room for the rest of a call in the 16 KiB of a request's head.
	maxPacked = 12 << 10
)

// checkForNginx serves auth_request, which turns every refusal but 401 and 403
// into a 500 and drops its body. So the answer travels in a header, which nginx
// hands back to /answer: nothing is decided twice, and nothing is kept between.
func (s *Sidecar) checkForNginx(ctx *fasthttp.RequestCtx) {
	verdict := s.check(ctx)
	if verdict.Action != gateway.Answered {
		return
	}
	next, packed := "/serve", ""
	if verdict.Refusal != gateway.Misdirected {
		next, packed = "/answer", pack(&ctx.Response)
	}
	ctx.Response.Header.Reset()
	ctx.Response.ResetBody()
	ctx.SetStatusCode(fasthttp.StatusForbidden)
	ctx.Response.Header.Set(nextHeader, next)
	ctx.Response.Header.Set(answerHeader, packed)
}

// pack leaves out a body that would not fit, so that the status still arrives.
func pack(answer *fasthttp.Response) string {
	head, body := answer.Header.Header(), answer.Body()
	if base64.RawURLEncoding.EncodedLen(len(head)+len(body)) > maxPacked {
		body = nil
	}
	return base64.RawURLEncoding.EncodeToString(append(head, body...))
}

func (s *Sidecar) unpackAnswer(ctx *fasthttp.RequestCtx) {
	text, err := base64.RawURLEncoding.AppendDecode(nil, ctx.Request.Header.Peek(answerHeader))
	if err == nil {
		err = parseAnswer(&ctx.Response, text)
	}
	if err != nil {
		ctx.Response.Reset()
		s.gateway.Refuse(ctx, stock.Refuse(stock.BadRequest, "%s must be the value that /auth-request gave", answerHeader))
	}
}

// parseAnswer reads a response's head, and takes all that follows as its body.
func parseAnswer(answer *fasthttp.Response, text []byte) error {
	_, body, _ := bytes.Cut(text, []byte("\r\n\r\n"))
	head := text[:len(text)-len(body)]
	if err := answer.Header.Read(readerOf(head)); err != nil {
		return err
	}
	answer.Header.ResetConnectionClose()
	answer.Header.SetContentLength(len(body))
	answer.SetBodyRaw(body)
	return nil
}

func readerOf(head []byte) *bufio.Reader {
	return bufio.NewReaderSize(bytes.NewReader(head), len(head))
}
