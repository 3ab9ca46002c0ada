package app

import (
	"bufio"
	"bytes"
	"net/http"
	"net/netip"
	"strings"

	"github.com/valyala/fasthttp"

	"stockgate/gateway"
	"stockgate/stockd"
	"stockgate/stockd/stock"
)

// The calls on the admin listener that a gateway answers about itself.
const (
	ExplainPath = "/v1/gateway/explain"
	TrafficPath = "/v1/gateway/traffic"
)

// Question is a request to explain.
type Question struct {
	// Request is the whole of an HTTP/1.1 request.
	Request []byte `json:"request"`
	// Peer is the address that it would come from.
	Peer netip.Addr `json:"peer"`
}

// Traffic is what one gateway has seen since it started.
type Traffic struct {
	Counts []gateway.Count `json:"counts"`
	// Unnamed lists the sale SKUs that no request has named.
	Unnamed []string `json:"unnamed"`
}

func (a *App) mountAdmin() {
	a.mountLists()
	a.mountRooms()
	a.mount("POST "+ExplainPath, a.explain)
	a.mount("GET "+TrafficPath, func(w http.ResponseWriter, _ *http.Request) error {
		return stockd.Reply(w, Traffic{Counts: a.Gateway.Counts(), Unnamed: a.Gateway.Unnamed()}, nil)
	})
	for path, allowed := range a.methods {
		a.handle(path, stockd.WrongMethod(path, allowed))
	}
}

// mount serves an endpoint to holders of the admin token.
func (a *App) mount(pattern string, endpoint stockd.Endpoint) {
	method, path, _ := strings.Cut(pattern, " ")
	a.methods[path] = append(a.methods[path], method)
	a.handle(pattern, endpoint)
}

func (a *App) handle(pattern string, endpoint stockd.Endpoint) {
	a.Node.Admin.Handle(pattern, stockd.Authorize(a.config.Admin.Token, a.config.Admin.ServiceToken, stockd.Serve(a.log, endpoint)))
}

func (a *App) explain(w http.ResponseWriter, r *http.Request) error {
	question, err := stockd.Decode[Question](w, r)
	if err != nil {
		return err
	}
	if !question.Peer.IsValid() {
		return stock.Refuse(stock.BadRequest, "peer is required: the address that the request would come from")
	}
	var request fasthttp.Request
	reader := bufio.NewReaderSize(bytes.NewReader(question.Request), len(question.Request)+1)
	if err = request.Header.Read(reader); err == nil {
		err = request.ContinueReadBody(reader, len(question.Request), false)
	}
	if err != nil {
		// The parser's message would quote the request, with its credentials.
		return stock.Refuse(stock.BadRequest, "request is not a whole HTTP/1.1 request")
	}
	return stockd.Reply(w, a.Gateway.Explain(gateway.Input{Request: &request, Peer: question.Peer}), nil)
}
