package rig

import (
	"encoding/json"
	"net/http"
	"net/url"
)

// Level is a SKU's stock as the admin API reports it.
type Level struct {
	Total, Available, Held, Sold int
}

// Call sends JSON to the node's admin API. It may be used from any goroutine.
func (n *Node) Call(method, path, body string) Answer {
	return Send(method, n.AdminURL+path, body, "Authorization: Bearer "+Token, "Content-Type: application/json")
}

// MustCall is Call, but fails the test unless the call succeeds.
func (n *Node) MustCall(method, path, body string) Answer {
	n.tb.Helper()
	answer := n.Call(method, path, body)
	if answer.Status/100 != 2 {
		n.tb.Fatalf("%s %s %s: %s %s", method, path, body, answer.Kind(), answer.Body)
	}
	return answer
}

// PutSKU creates or changes a SKU, with fields such as {"total": 100}.
func (n *Node) PutSKU(sku, fields string) {
	n.tb.Helper()
	n.MustCall(http.MethodPut, "/v1/skus/"+url.PathEscape(sku), fields)
}

// Level returns a SKU's stock.
func (n *Node) Level(sku string) Level {
	n.tb.Helper()
	var level Level
	if err := json.Unmarshal(n.MustCall(http.MethodGet, "/v1/skus/"+url.PathEscape(sku), "").Body, &level); err != nil {
		n.tb.Fatalf("reading SKU %s: %v", sku, err)
	}
	return level
}
