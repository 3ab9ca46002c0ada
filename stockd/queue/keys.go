package queue

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"time"

	"stockgate/stockd/stock"
)

const (
	// No SKU's key has this tag, because theirs are escaped.
	prefix    = "stockgate:{@queue}:"
	streamKey = prefix + "stream"
	// Takeover goes by how long a request has been pending, not by who has it,
	// so all drainers share one consumer name and dead ones leave nothing behind.
	consumerGroup, consumer = "stockd", "stockd"
	ticketLife              = 7 * 24 * time.Hour
)

// scriptKeys are the first keys of the admitting and settling scripts.
func scriptKeys() []string { return []string{streamKey, prefix + "taken", prefix + "levels"} }

func ticketKey(id string) string { return prefix + "ticket:" + id }

func holdingsKey(group string) string { return prefix + "holdings:" + group }

func skuField(sku string) string { return "sku:" + url.QueryEscape(sku) }

// groupOf names the buyer limit that a SKU counts against.
func groupOf(terms stock.Terms) string {
	if terms.Sale != "" {
		return "sale:" + url.QueryEscape(terms.Sale)
	}
	return skuField(terms.SKU)
}

// digest is short, keeps names out of Redis, and cannot be made to collide.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:15])
}

// fingerprint is the same for a request and its second click.
func fingerprint(request stock.Request) string {
	text := fmt.Appendf(nil, "%q %q", request.Buyer, request.Key)
	for _, item := range request.Items {
		text = fmt.Appendf(text, " %q %d", item.SKU, item.Quantity)
	}
	return digest(string(text))
}

// decision is what a ticket keeps of the ledger's answer. A reservation is read
// from the ledger each time, because it may have expired since.
type decision struct {
	Reservation string         `json:"reservation,omitempty"`
	Refusal     *stock.Refusal `json:"refusal,omitempty"`
}
